// twgq_fast._sim_cuda. Addresses and the stream come from Python, so it needs no libtorch.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "kernel.h"

PYBIND11_MODULE(_sim_cuda, module) {
  const pybind11::call_guard<pybind11::gil_scoped_release> without_gil;
  module.def("prepare", &sim::prepare_device, without_gil);
  module.def("advance", &sim::advance_on_device, without_gil);
}
