"""Run through ``python3 -m Tools.compat``, which supplies the subject."""
