// Optimisation remarks, which a host shows for -Rpass=adjoin.
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/Module.h"

using namespace llvm;

static const char Pass[] = "adjoin";

extern "C" {

bool adjoin_wants_remarks(Module *module) {
  return module->getContext().getDiagHandlerPtr()->isPassedOptRemarkEnabled(Pass);
}

// The code that the remark is about is gone, so its place is made up again from the file and the line.
void adjoin_remark(Function *function, const char *file, unsigned line, unsigned column, const char *message) {
  LLVMContext &context = function->getContext();
  DIFile *source = DIFile::get(context, file, "");
  DISubprogram *scope = DISubprogram::get(context, source, "", "", source, line, nullptr, line, nullptr, 0, 0,
                                          DINode::FlagZero, DISubprogram::SPFlagZero, nullptr);
  DebugLoc place = line ? DILocation::get(context, line, column, scope) : nullptr;
  context.diagnose(OptimizationRemark(Pass, "Plan", place, &function->getEntryBlock()) << message);
}
}
