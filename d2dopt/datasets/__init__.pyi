from .generation import generate as generate
from .loading import Dataset as Dataset
from .loading import load as load
from .matlab import to_matlab as to_matlab
from .ranges import LogUniform as LogUniform
from .rows import Label as Label
from .upgrading import upgrade as upgrade
from .verification import verify as verify
