import os
import sys

# Programs that the tests start import the helpers too.
os.environ["PYTHONPATH"] = os.pathsep.join(sys.path)
