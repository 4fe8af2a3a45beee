// Facts about values that the C API does not expose.
#include "llvm/Analysis/ConstantFolding.h"
#include "llvm/Demangle/Demangle.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/DebugInfoMetadata.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/IR/Module.h"
#include "llvm/IR/Verifier.h"
#include "llvm/Transforms/Utils/CallPromotionUtils.h"

using namespace llvm;

namespace {

struct Text {
  const char *start;
  size_t length;
  Text(StringRef text) : start(text.data()), length(text.size()) {}
};

StringRef accessTypeName(const Metadata *tag) {
  auto *node = dyn_cast_or_null<MDNode>(tag);
  auto *type = node && node->getNumOperands() >= 3 ? dyn_cast<MDNode>(node->getOperand(1)) : nullptr;
  auto *name = type && type->getNumOperands() ? dyn_cast<MDString>(type->getOperand(0)) : nullptr;
  return name ? name->getString() : "";
}

} // namespace

extern "C" {

void adjoin_demangle(const char *symbol, void *context, void (*done)(void *, Text)) {
  done(context, StringRef(demangle(symbol)));
}

bool adjoin_verify(Function *function, void *context, void (*fault)(void *, Text)) {
  std::string message;
  raw_string_ostream stream(message);
  bool broken = verifyFunction(*function, &stream);
  if (broken) fault(context, StringRef(message));
  return !broken;
}

// Calls `found` with the memory of each variable that has this name in the debug information.
void adjoin_variables_named(Function *function, const char *name, void *context, void (*found)(void *, Value *)) {
  for (Instruction &instruction : instructions(function))
    for (DbgVariableRecord &record : filterDbgVars(instruction.getDbgRecordRange()))
      if (!record.isDbgValue() && record.getVariable()->getName() == name)
        if (Value *address = record.isDbgAssign() ? record.getAddress() : record.getVariableLocationOp(0)) found(context, address);
}

// The first variable of the function's own that is said to be a parameter, or to be behind it.
DILocalVariable *adjoin_variable_of(Argument *parameter) {
  Function *function = parameter->getParent();
  if (function->empty()) return nullptr;
  for (Instruction &instruction : function->getEntryBlock())
    for (DbgVariableRecord &record : filterDbgVars(instruction.getDbgRecordRange()))
      if (record.getNumVariableLocationOps() && record.getVariableLocationOp(0) == parameter &&
          record.getVariable()->getScope() == function->getSubprogram())
        return record.getVariable();
  return nullptr;
}

// Calls `frame` for the instruction's place, then for each call that it was inlined through.
void adjoin_source_frames(Instruction *instruction, void *context,
                          void (*frame)(void *, Text symbol, Text file, unsigned line, unsigned column)) {
  for (DILocation *at = instruction->getDebugLoc().get(); at; at = at->getInlinedAt()) {
    DISubprogram *function = at->getScope()->getSubprogram();
    StringRef symbol = function->getLinkageName().empty() ? function->getName() : function->getLinkageName();
    // A file outside the working directory is named from the folder that the two share.
    std::string file = at->getFilename().str();
    bool isElsewhere = function->getUnit() && at->getDirectory() != function->getUnit()->getDirectory();
    if (isElsewhere && !at->getDirectory().empty() && file.rfind('/', 0) != 0) file = (at->getDirectory() + "/" + file).str();
    frame(context, symbol, StringRef(file), at->getLine(), at->getColumn());
  }
}

// Calls `field` with each type that TBAA gives the accessed bytes. A size of zero means all of them.
void adjoin_tbaa_fields(Instruction *access, void *context, void (*field)(void *, uint64_t, uint64_t, Text)) {
  if (MDNode *tag = access->getMetadata(LLVMContext::MD_tbaa)) return field(context, 0, 0, accessTypeName(tag));
  MDNode *fields = access->getMetadata(LLVMContext::MD_tbaa_struct);
  for (unsigned i = 0; fields && i + 2 < fields->getNumOperands(); i += 3) {
    auto number = [&](unsigned k) { return mdconst::extract<ConstantInt>(fields->getOperand(k))->getZExtValue(); };
    field(context, number(i), number(i + 1), accessTypeName(fields->getOperand(i + 2)));
  }
}

// Writes the constant's bytes in memory order, if all are known.
bool adjoin_constant_bytes(Constant *constant, Module *module, uint8_t *bytes, size_t count) {
  Type *byte = Type::getInt8Ty(module->getContext());
  for (size_t i = 0; i < count; i++) {
    Constant *part = ConstantFoldLoadFromConst(constant, byte, APInt(64, i), module->getDataLayout());
    auto *known = dyn_cast_or_null<ConstantInt>(part);
    if (!known && !isa_and_nonnull<UndefValue>(part)) return false;
    bytes[i] = known ? known->getZExtValue() : 0;
  }
  return true;
}

Constant *adjoin_float_constant(Type *type, double value) { return ConstantFP::get(type, value); }
Constant *adjoin_float_from_text(Type *type, const char *text) { return ConstantFP::get(type, text); }
Value *adjoin_strip_casts(Value *value) { return value->stripPointerCastsAndAliases(); }
bool adjoin_may_unwind(CallBase *call) { return !call->doesNotThrow(); }
bool adjoin_only_reads_memory(CallBase *call) { return call->onlyReadsMemory(); }
bool adjoin_only_reads_argument(CallBase *call, unsigned index) { return call->onlyReadsMemory(index); }
bool adjoin_may_capture_argument(CallBase *call, unsigned index) { return !call->doesNotCapture(index); }
uint64_t adjoin_argument_extent(CallBase *call, unsigned index) { return call->getParamDereferenceableBytes(index); }
bool adjoin_may_write_memory(Instruction *instruction) { return instruction->mayWriteToMemory(); }
bool adjoin_address_is_taken(Function *function) { return function->hasAddressTaken(); }
bool adjoin_is_interposable(GlobalValue *global) { return global->isInterposable(); }

// Guards an indirect call with a test for one target, and returns the direct call under the guard.
CallBase *adjoin_guard_indirect_call(CallBase *call, Function *target) {
  return isLegalToPromote(*call, target) ? &promoteCallWithIfThenElse(*call, target) : nullptr;
}

// LLVM's utility compares what is called, so for a moment that is the pointer.
CallBase *adjoin_copy_call_if_equal(CallBase *call, Value *pointer, Value *target) {
  Value *callee = call->getCalledOperand();
  call->setCalledOperand(pointer);
  CallBase &copy = versionCallSite(*call, target, nullptr);
  call->setCalledOperand(callee), copy.setCalledOperand(callee);
  return &copy;
}
}
