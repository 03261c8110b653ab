#include "IR/Printer.h"

#include "IR/ExprPrinter.h"
#include "IR/Tile.h"
#include "Support/Base64.h"
#include "Support/Image.h"

namespace tirc {
namespace {

void addItem(std::string& list, std::string_view item) { (list += list.empty() ? "" : ", ") += item; }

std::string targetText(const Function& function) {
  if (function.side == Side::Host)
    return "T.target(\"llvm\")";
  std::string fields = R"("kind": "vulkan")";
  if (function.side == Side::Both)
    addItem(fields, R"("host": "llvm")");
  if (function.maxThreads != 0)
    addItem(fields, fmt::format("\"max_num_threads\": {}", function.maxThreads));
  if (function.maxSharedBytes != 0)
    addItem(fields, fmt::format("\"max_shared_memory_per_block\": {}", function.maxSharedBytes));
  return "T.target({" + fields + "})";
}

std::string attributesText(const Function& function) {
  std::string items;
  if (!function.globalSymbol.empty() && function.globalSymbol != function.name)
    addItem(items, "\"global_symbol\": " + inQuotes(function.globalSymbol));
  if (function.side != Side::Unspecified)
    addItem(items, "\"target\": " + targetText(function));
  if (function.isKernel) {
    std::string axes;
    for (const Axis axis : function.launchAxes)
      addItem(axes, inQuotes(kAxisNames[indexOf(axis)]));
    addItem(items, R"("calling_conv": 2, "tirx.kernel_launch_params": [)" + axes + "]");
  }
  if (function.noAlias)
    addItem(items, "\"tirx.noalias\": True");
  if (function.isGraph)
    addItem(items, "\"tirc.graph\": True");
  if (!function.external.empty())
    addItem(items, "\"tirc.external\": " + inQuotes(function.external));
  for (const auto& [key, role] : {std::pair("results", &Parameter::isResult), {"weights", &Parameter::isWeight}}) {
    std::string positions;
    for (size_t i = 0; i < function.parameters.size(); ++i)
      if (function.parameters[i].*role)
        addItem(positions, std::to_string(i));
    if (!positions.empty())
      addItem(items, fmt::format("\"tirc.{}\": [{}]", key, positions));
  }
  if (function.isPreparation)
    addItem(items, "\"tirc.preparation\": True");
  if (function.hasExplicitBarriers)
    addItem(items, "\"tirc.explicit_barriers\": True");
  if (function.hasPrivateGlobals)
    addItem(items, "\"tirc.private_globals\": True");
  if (function.subgroupSize != 0)
    addItem(items, fmt::format("\"tirc.subgroup_size\": {}", function.subgroupSize));
  return items;
}

class FunctionPrinter : ExprPrinter {
public:
  explicit FunctionPrinter(std::string& out) : out_(out) {}

  void print(const Function& function) {
    for (const Parameter& parameter : function.parameters)
      parameter.buffer != nullptr ? declare(parameter.buffer, true) : declare(parameter.var);
    for (const Expr size : function.sizes)
      declare(size);
    std::string parameters;
    for (const Parameter& parameter : function.parameters) {
      const Buffer* buffer = parameter.buffer;
      const std::string format = parameter.format ? ", format=" + inQuotes(infoOf(*parameter.format).name) : "";
      addItem(parameters, buffer != nullptr ? fmt::format("{}: T.Buffer({}{})", nameOf(buffer), layout(buffer), format)
                                            : fmt::format("{}: T.{}", text(parameter.var), parameter.var->type.name()));
    }
    line("@T.prim_func{}", function.globalSymbol.empty() ? "(private=True)" : "");
    line("def {}({}){}:", function.name, parameters,
         function.returnType.isVoid() ? "" : " -> T." + function.returnType.name());
    ++depth_;
    for (const Expr size : function.sizes)
      line("{} = T.{}()", text(size), size->type.name());
    if (const std::string attributes = attributesText(function); !attributes.empty())
      line("T.func_attr({{{}}})", attributes);
    --depth_;
    suite(function.body);
  }

private:
  template <typename... Args> void line(fmt::format_string<Args...> format, Args&&... args) {
    out_.append(4 * depth_, ' ');
    (out_ += fmt::format(format, std::forward<Args>(args)...)) += '\n';
  }

  void suite(Stmt s) {
    ++depth_;
    s->isEmpty() ? line("pass") : statement(s);
    --depth_;
  }

  std::string layout(const Buffer* buffer) {
    std::string items = tuple(buffer->shape) + ", " + inQuotes(buffer->type.name());
    if (!buffer->strides.empty())
      addItem(items, "strides=" + tuple(buffer->strides));
    if (buffer->offset != nullptr)
      addItem(items, "elem_offset=" + text(buffer->offset));
    if (buffer->device != kUnplaced)
      addItem(items, fmt::format("vdevice=\"vdevice:{}\"", buffer->device));
    if (buffer->scope != Scope::Global)
      addItem(items, buffer->scope == Scope::Shared ? "scope=\"shared\"" : "scope=\"local\"");
    return items;
  }

  std::string declareAll(Exprs vars) {
    std::string names;
    for (const Expr var : vars)
      addItem(names, declare(var));
    return names;
  }

  void forLoop(Stmt s) {
    constexpr std::array kNames{"T.serial", "T.parallel", "T.vectorized", "T.unroll", "T.thread_binding"};
    std::string arguments = text(s->extent());
    if (s->isThreadLoop())
      addItem(arguments, "thread=" + inQuotes(kAxisNames[indexOf(s->loop.axis)]));
    if (s->loop.unrollSteps != 0)
      addItem(arguments, fmt::format("annotations={{\"pragma_auto_unroll_max_step\": {}}}", s->loop.unrollSteps));
    const bool isPlain = s->loop.kind == LoopKind::Serial && s->loop.unrollSteps == 0;
    line("for {} in {}({}):", declare(s->var()), isPlain ? "range" : kNames[static_cast<size_t>(s->loop.kind)],
         arguments);
    suite(s->body());
  }

  void branch(Stmt s) {
    line("if {}:", text(s->condition()));
    suite(s->thenCase());
    if (!s->elseCase()->isEmpty()) {
      line("else:");
      suite(s->elseCase());
    }
  }

  void block(BlockView view) {
    line("with T.sblock({}):", inQuotes(view.node->text));
    ++depth_;
    for (size_t i = 0; i < view.axisCount(); ++i) {
      const BlockAxis axis = view.axis(i);
      const std::string domain =
          isConstant(axis.min, 0) ? text(axis.extent)
                                  : fmt::format("T.Range.from_min_extent({}, {})", text(axis.min), text(axis.extent));
      const char* otherKind = axis.kind == 'R' ? "reduce" : "opaque";
      line("{} = T.axis.{}({}, {})", declare(axis.var), axis.kind == 'S' ? "spatial" : otherKind, domain,
           text(axis.value));
    }
    if (!isConstant(view.predicate(), 1))
      line("T.where({})", text(view.predicate()));
    if (!view.init()->isEmpty()) {
      line("with T.init():");
      suite(view.init());
    }
    --depth_;
    suite(view.node->body());
  }

  void allreduce(AllreduceView view) {
    std::string axes;
    for (const Axis axis : kThreadAxes)
      if ((view.node->reducedAxes & maskOf(axis)) != 0)
        addItem(axes, inQuotes(kAxisNames[indexOf(axis)]));
    const std::string results = declareAll(resultsOf(view.node));
    const std::string operands = declareAll(view.node->vars.subspan(view.count()));
    line("[{}] = T.thread_allreduce(T.comm_reducer(lambda {}: {}, [{}]), [{}], [{}])", results, operands,
         tuple(view.combiners()), list(view.identities()), list(view.values()), axes);
  }

  void statement(Stmt s) {
    switch (s->kind) {
    case StmtKind::Seq:
      for (const Stmt child : s->children)
        statement(child);
      return;
    case StmtKind::Let: return line("{}: T.let[T.{}] = {}", declare(s->var()), s->var()->type.name(), text(s->value()));
    case StmtKind::Alloc:
      return line("{} = T.alloc_buffer({}{})", declare(s->buffer, true), layout(s->buffer),
                  s->buffer->contents.empty() ? "" : ", contents=\"" + encodeBase64(s->buffer->contents) + '"');
    case StmtKind::View:
      return line("{} = T.decl_buffer({}, data={})", declare(s->buffer, false), layout(s->buffer),
                  text(s->buffer->data));
    case StmtKind::Store: return line("{} = {}", element(s->buffer, s->indices()), text(s->value()));
    case StmtKind::Evaluate:
      return s->value()->op == Op::Call || isTileOperation(s) ? line("{}", text(s->value()))
                                                              : line("T.evaluate({})", text(s->value()));
    case StmtKind::If: return branch(s);
    case StmtKind::For: return forLoop(s);
    case StmtKind::While: line("while {}:", text(s->condition())); return suite(s->body());
    case StmtKind::Break: return line("break");
    case StmtKind::Continue: return line("continue");
    case StmtKind::Return: return line("return{}{}", s->exprs.empty() ? "" : " ", list(s->exprs));
    case StmtKind::Assert: return line("assert {}, {}", text(s->condition()), inQuotes(s->text));
    case StmtKind::Assume: return line("T.assume({})", text(s->condition()));
    case StmtKind::Block: return block({s});
    case StmtKind::Barrier:
      return line("T.tvm_storage_sync(\"{}\")", s->barrier == BarrierScope::Subgroup ? "warp" : "shared");
    case StmtKind::Allreduce: return allreduce({s});
    case StmtKind::Region: line(R"(with T.attr(T.target("vulkan"), "target", 0):)"); return suite(s->body());
    case StmtKind::Launch:
      return line("T.call_packed({}{}{})", inQuotes(s->text), s->exprs.empty() ? "" : ", ", list(s->exprs));
    }
  }

  std::string& out_;
  size_t depth_ = 1;
};

} // namespace

std::string print(const Module& module) {
  std::string out = "@I.ir_module\nclass Module:\n";
  std::string devices;
  for (const VirtualDevice& device : module.devices)
    addItem(devices, fmt::format("I.vdevice({}, {}, {})", inQuotes(device.kind), device.id, inQuotes(device.scope)));
  if (!devices.empty())
    out += "    I.module_global_infos({\"vdevice\": [" + devices + "]})\n\n";
  for (const Function& function : module.functions) {
    out += &function == module.functions.data() ? "" : "\n";
    FunctionPrinter(out).print(function);
  }
  return out;
}

} // namespace tirc
