"""Where the package keeps its native files. cmake/Install.cmake puts them there."""

from pathlib import Path

PREFIX = Path(__file__).resolve().parent
HEADERS = PREFIX / "include"
LIBRARIES = PREFIX / "lib"
CMAKE_PACKAGE = LIBRARIES / "cmake" / "plait"
BENCHMARKS = PREFIX / "libexec" / "plait"
TORCH_SOURCES = PREFIX / "share" / "plait"
