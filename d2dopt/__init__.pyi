from . import plot as plot
from .files.read import read_site as read_site
from .files.save import save as save
from .files.site import Site as Site
from .formulations.max_links import MaxLinks as MaxLinks
from .formulations.min_age import MinAge as MinAge
from .formulations.policy import Policy as Policy
from .formulations.schedule import Schedule as Schedule
from .radio.channels import ITU1411 as ITU1411
from .radio.channels import PowerLaw as PowerLaw
from .radio.network import Network as Network
from .radio.scenarios import random_cell as random_cell
from .radio.scenarios import random_pairs as random_pairs
from .simulation.max_weight import max_weight as max_weight
from .simulation.per_slot import Slot as Slot
from .simulation.simulate import ThresholdAccess as ThresholdAccess
from .simulation.simulate import simulate as simulate
from .simulation.statistics import Simulation as Simulation
from .simulation.threshold_access import threshold_access as threshold_access
from .solvers.explain import explain as explain
from .solvers.frame.frame import Frame as Frame
from .solvers.pareto import pareto_front as pareto_front
from .solvers.result import Result as Result
from .solvers.result import SolverError as SolverError
from .solvers.result import Status as Status
from .solvers.solve import solve as solve

__version__: str
