"""The problems, their exact evaluation, and their models for general solvers."""
