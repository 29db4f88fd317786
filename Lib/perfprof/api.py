"""What the package offers as a library."""

from .errors import Error as Error
from .formats import render as render
from .profile import Frame as Frame
from .profile import Kind as Kind
from .profile import Profile as Profile
from .report import load as load
from .tables import summary as summary
