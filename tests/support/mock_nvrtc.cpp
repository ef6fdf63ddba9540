// A mock of NVRTC version MAJOR. CUDA 13 dropped compute capability 7.0.
extern "C" {

int nvrtcVersion(int* major, int* minor) { return *major = MAJOR, *minor = 0; }
int nvrtcGetNumSupportedArchs(int* count) { return *count = 1, 0; }
int nvrtcGetSupportedArchs(int* architectures) { return *architectures = MAJOR >= 13 ? 75 : 70, 0; }

#define UNSUPPORTED(name) \
  int name() { return 1; }
UNSUPPORTED(nvrtcGetErrorString)
UNSUPPORTED(nvrtcCreateProgram)
UNSUPPORTED(nvrtcDestroyProgram)
UNSUPPORTED(nvrtcCompileProgram)
UNSUPPORTED(nvrtcGetProgramLogSize)
UNSUPPORTED(nvrtcGetProgramLog)
UNSUPPORTED(nvrtcGetCUBINSize)
UNSUPPORTED(nvrtcGetCUBIN)
UNSUPPORTED(nvrtcGetPTXSize)
UNSUPPORTED(nvrtcGetPTX)
}
