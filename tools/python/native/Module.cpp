// The extension module tirc._native. It holds the command line too, so that a wheel has the compiler only once.

#include "Bindings.h"

#include "CommandLine.h"

namespace tirc::python {
namespace {

/// A message may quote a source that is not valid UTF-8.
nb::object textOf(std::string_view bytes) {
  return nb::steal(PyUnicode_DecodeUTF8(bytes.data(), static_cast<Py_ssize_t>(bytes.size()), "replace"));
}

void raiseAs(const char* className, const Error& error) {
  const nb::object type = nb::module_::import_("tirc._errors").attr(className);
  const nb::object raised = type(textOf(error.what()), textOf(error.file), error.location.line, error.location.column);
  raised.attr("_import_number") = error.location.file;
  PyErr_SetObject(type.ptr(), raised.ptr());
}

void translateError(const std::exception_ptr& thrown, void* /*payload*/) {
  try {
    std::rethrow_exception(thrown);
  } catch (const ArgumentError& error) {
    raiseAs("ArgumentError", error);
  } catch (const Error& error) {
    switch (error.kind) {
    case Error::Kind::OutOfMemory: return raiseAs("OutOfMemoryError", error);
    case Error::Kind::DeviceLost: return raiseAs("DeviceError", error);
    default: return raiseAs("Error", error);
    }
  }
}

int runCommandLine(const std::vector<nb::bytes>& words) {
  std::vector<const char*> pointers;
  for (const nb::bytes& word : words)
    pointers.push_back(word.c_str());
  pointers.push_back(nullptr);
  return cli::runCommandLine(static_cast<int>(words.size()), pointers.data());
}

} // namespace
} // namespace tirc::python

NB_MODULE(_native, module) { // NOLINT(performance-unnecessary-value-param)
  using namespace tirc::python;
  // Devices are kept to the end on purpose.
  nb::set_leak_warnings(false);
  nb::register_exception_translator(translateError);
  module.attr("version") = TIRC_VERSION;
  module.def("run_command_line", runCommandLine);
  bindCompiler(module);
  bindDevices(module);
  bindCallers(module);
}
