"""One rank of the C++ conformance suite: conformance_rank.py MODULE ENGINE HOSTS."""

import ctypes
import sys

module, engine, hosts = sys.argv[1:]
communicator = None
if engine == "gloo":
    import plait.distributed

    capsule = plait.distributed.communicator_from_environment(60)
    pointer_of = ctypes.pythonapi.PyCapsule_GetPointer
    pointer_of.restype = ctypes.c_void_p
    communicator = ctypes.c_void_p(pointer_of(ctypes.py_object(capsule), b"plait.Communicator"))
sys.exit(ctypes.CDLL(module).run_conformance(communicator, engine.encode(), int(hosts)))
