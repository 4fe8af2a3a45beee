// What LLVM knows about library functions, and about the memory that a call may reach.
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/IR/InstrTypes.h"
#include "llvm/IR/Module.h"

using namespace llvm;

namespace {

// Names and prototypes are the same on every target. Only their availability differs, and that is not asked.
const TargetLibraryInfoImpl &libraries() {
  static const TargetLibraryInfoImpl known{Triple("x86_64-unknown-linux-gnu")};
  return known;
}

} // namespace

extern "C" {

bool adjoin_is_library_function(Function *function) {
  LibFunc which;
  return libraries().getLibFunc(*function, which);
}

// Each gives 1 for reading, plus 2 for writing.
unsigned adjoin_effect_on_other_memory(CallBase *call) {
  return unsigned(call->getMemoryEffects().getModRef(IRMemLocation::Other));
}

unsigned adjoin_effect_on_hidden_memory(CallBase *call) {
  return unsigned(call->getMemoryEffects().getModRef(IRMemLocation::InaccessibleMem));
}
}
