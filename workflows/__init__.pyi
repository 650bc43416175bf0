from .commands.batch import batch as batch
from .commands.bench import check as check
from .commands.bench import init as init
from .commands.catalogue import designs as designs
from .commands.compare import compare as compare
from .commands.data import convert as convert
from .commands.data import image as image
from .commands.data import load as load
from .commands.demo import demo as demo
from .commands.evaluate import evaluate as evaluate
from .commands.export import export as export
from .commands.fit import fit as fit
from .commands.importing import import_design as import_design
from .commands.info import info as info
from .commands.offline import material as material
from .commands.offline import spectrum as spectrum
from .commands.resume import resume as resume
from .commands.scan import calibrate as calibrate
from .commands.scan import scan as scan
from .commands.serve import serve as serve
from .commands.trace import trace as trace
from .commands.train import train as train
from .station import Runner as Runner
from .station import connect as connect

__all__: list[str]
