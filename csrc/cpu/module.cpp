// twgq_kernels._cpu: a submodule of kernels for each instruction set that this processor has.
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "table.h"

namespace py = pybind11;

// Reads a tensor through its Python methods, so that the extension needs no libtorch.
template <>
struct py::detail::type_caster<cpu::Tensor> {
  PYBIND11_TYPE_CASTER(cpu::Tensor, const_name("Tensor | None"));

  bool load(py::handle tensor, bool) {
    if (tensor.is_none()) return true;
    static const py::handle kData = PyUnicode_InternFromString("data_ptr"),
                            kShape = PyUnicode_InternFromString("shape"),
                            kStride = PyUnicode_InternFromString("stride");
    const py::tuple size = tensor.attr(kShape), stride = tensor.attr(kStride)();
    if (size.size() > std::size(value.size)) return false;
    value.data = (void*)tensor.attr(kData)().cast<uintptr_t>();
    value.dims = size.size();
    for (int i = 0; i < value.dims; ++i) {
      value.size[i] = size[i].cast<int64_t>();
      // torch gives a dimension of one entry any stride. This one keeps the rows evenly spaced.
      value.stride[i] = i && value.size[i] == 1 ? value.stride[i - 1] : stride[i].cast<int64_t>();
      if (i) value.rows *= value.size[i - 1];
    }
    return true;
  }
};

namespace {

py::module_ bind(py::module_& parent, const cpu::Kernels& kernels) {
  py::module_ module = parent.def_submodule(kernels.name);
  const py::call_guard<py::gil_scoped_release> released;
  module.def("dense", kernels.dense, released);
  module.def("dense_backward", kernels.dense_backward, released);
  module.def("temporal", kernels.temporal, released);
  module.def("temporal_backward", kernels.temporal_backward, released);
  module.def("temporal_step", kernels.temporal_step, released);
  module.def("graph", kernels.graph, released);
  module.def("graph_backward", kernels.graph_backward, released);
  module.def("gru", kernels.gru, released);
  module.def("gru_backward", kernels.gru_backward, released);
  module.def("pair_gru", kernels.pair_gru, released);
  module.def("pair_gru_backward", kernels.pair_gru_backward, released);
  module.def("mix", kernels.mix, released);
  module.def("mix_backward", kernels.mix_backward, released);
  module.def("pick_best", kernels.pick_best, released);
  module.def("attention", kernels.attention, released);
  module.def("attention_backward", kernels.attention_backward, released);
  module.def("attention_step", kernels.attention_step, released);
  return module;
}

}  // namespace

PYBIND11_MODULE(_cpu, module) {
  py::dict float32, bfloat16;  // by name, fastest first
  const auto add = [&](py::dict& sets, const cpu::Kernels& kernels) {
    sets[kernels.name] = bind(module, kernels);
  };
#if defined(__x86_64__)
  if (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
      __builtin_cpu_supports("avx512vl")) {
    add(float32, cpu::kAvx512);
    if (__builtin_cpu_supports("avx512bf16")) add(bfloat16, cpu::kAvx512Bf16);
  }
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) add(float32, cpu::kAvx2);
#endif
  add(float32, cpu::kPortable);
  module.attr("FLOAT32") = float32;
  module.attr("BFLOAT16") = bfloat16;
}
