from .dbn import DBN as DBN
from .gnn import GraphNetwork as GraphNetwork
from .objective import age_objective as age_objective
from .spatial import SpatialScheduler as SpatialScheduler
from .storage import load as load
from .storage import pretrained as pretrained
from .storage import save as save
from .training import train as train
