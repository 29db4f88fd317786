import os

from checkpoint import burn
from flask import Flask

app = Flask(__name__)


@app.get("/pid")
def pid():
    return [os.getpid()]


@app.get("/work")
def work():
    return burn("request")
