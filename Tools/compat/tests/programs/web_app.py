import os
import time

from checkpoint import burn
from flask import Flask

app = Flask(__name__)


@app.get("/pid")
def pid():
    return [os.getpid()]


@app.get("/work")
def work():
    return burn("request")


@app.get("/slow/<int:worker>")
def slow(worker):
    """Only that worker is slow."""
    if worker == os.getpid():
        time.sleep(0.1)
    return [os.getpid()]
