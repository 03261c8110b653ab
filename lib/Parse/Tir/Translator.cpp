#include "Parse/Tir/Translator.h"

#include "IR/CallGraph.h"
#include "Parse/Tir/Devices.h"
#include "Parse/Tir/Readers/AccessReader.h"
#include "Parse/Tir/Readers/BindingReader.h"
#include "Parse/Tir/Readers/BlockReader.h"
#include "Parse/Tir/Readers/BranchReader.h"
#include "Parse/Tir/Readers/BufferReader.h"
#include "Parse/Tir/Readers/CallReader.h"
#include "Parse/Tir/Readers/CollectiveReader.h"
#include "Parse/Tir/Readers/ExpressionReader.h"
#include "Parse/Tir/Readers/FunctionReader.h"
#include "Parse/Tir/Readers/HelperReader.h"
#include "Parse/Tir/Readers/ImageReader.h"
#include "Parse/Tir/Readers/IntrinsicReader.h"
#include "Parse/Tir/Readers/ListReader.h"
#include "Parse/Tir/Readers/LoopReader.h"
#include "Parse/Tir/Readers/MatrixReader.h"
#include "Parse/Tir/Readers/NameReader.h"
#include "Parse/Tir/Readers/OperationReader.h"
#include "Parse/Tir/Readers/PrintReader.h"
#include "Parse/Tir/Readers/ShaderReader.h"
#include "Parse/Tir/Readers/StatementReader.h"
#include "Parse/Tir/Readers/VectorReader.h"

namespace tirc {

struct Translator::Parts {
  Parts(const Script& script, Arena& syntaxArena, Builder& builder, Warnings& warnings)
      : context{script, syntaxArena, builder, warnings} {}

  ReadingContext context;
  Readers read{accesses,    bindings,  blocks,     branches, buffers,    calls,      collectives,
               expressions, functions, helpers,    images,   intrinsics, lists,      loops,
               matrices,    names,     operations, prints,   shaders,    statements, vectors};
  AccessReader accesses{context, read};
  BindingReader bindings{context, read};
  BlockReader blocks{context, read};
  BranchReader branches{context, read};
  BufferReader buffers{context, read};
  CallReader calls{context, read};
  CollectiveReader collectives{context, read};
  ExpressionReader expressions{context, read};
  FunctionReader functions{context, read};
  HelperReader helpers{context, read};
  ImageReader images{context, read};
  IntrinsicReader intrinsics{context, read};
  ListReader lists{context, read};
  LoopReader loops{context, read};
  MatrixReader matrices{context, read};
  NameReader names{context, read};
  OperationReader operations{context, read};
  PrintReader prints{context, read};
  ShaderReader shaders{context, read};
  StatementReader statements{context, read};
  VectorReader vectors{context, read};
};

Translator::Translator(const Script& script, Arena& syntaxArena, Builder& builder, Warnings& warnings)
    : parts_(std::make_unique<Parts>(script, syntaxArena, builder, warnings)) {}

Translator::~Translator() = default;

Module Translator::translate() {
  ReadingContext& context = parts_->context;
  const Script& script = context.script;
  if (script.globalInfos != nullptr && script.globalInfos->is(SyntaxKind::Call))
    context.devices = readDeviceTable(Arguments(*script.globalInfos).at(0, "global_infos"));
  for (const Syntax* definition : script.functions)
    parts_->functions.declare(*definition);
  Module module{.devices = context.devices};
  for (const Syntax* definition : script.functions)
    module.functions.push_back(parts_->functions.function(*definition));
  parts_->calls.resolveLaunches(module);
  parts_->images.encodeImages(module);
  calleesFirst(module); // Refuses recursion.
  return module;
}

HostWriter Translator::hostWriter() { return {parts_->context, parts_->read}; }

} // namespace tirc
