// `tirc export`: the Python package does the work, before its command comes here. This one says where to get it.

#include "Commands.h"
#include "Options.h"

namespace tirc::cli {

void addExport(CLI::App& app) {
  CLI::App& command =
      *app.add_subcommand("export", "Write an ONNX or PyTorch model as a source and weights (in the Python package)");
  command.allow_extras()->set_help_flag();
  command.callback([] {
    refuse("'tirc export' runs TVM's front ends, so only the tirc of the Python package has it; in tirc's checkout, "
           "run pip install '.[onnx]', or '.[torch]' for PyTorch");
  });
}

} // namespace tirc::cli
