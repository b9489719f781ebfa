import os
import sys

from tests.null_gpu import environment, missing

if reason := missing():
    sys.exit(reason)
os.execvpe(sys.argv[1], sys.argv[1:], os.environ | environment())
