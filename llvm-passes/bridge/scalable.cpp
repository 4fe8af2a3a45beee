// Gives scalable vectors a fixed length.
#include "llvm/IR/Constants.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/Instructions.h"
#include "llvm/Transforms/Utils/ValueMapper.h"

using namespace llvm;

namespace {

struct Fixer final : ValueMapTypeRemapper, ValueMaterializer {
  unsigned scale;
  explicit Fixer(unsigned scale) : scale(scale) {}

  Type *remapType(Type *type) override {
    if (auto *vector = dyn_cast<ScalableVectorType>(type))
      return FixedVectorType::get(vector->getElementType(), vector->getMinNumElements() * scale);
    if (!type->isStructTy() || !type->isScalableTy()) return type;
    SmallVector<Type *> members;
    for (Type *member : type->subtypes()) members.push_back(remapType(member));
    return StructType::get(type->getContext(), members);
  }

  Value *materialize(Value *value) override {
    auto *constant = dyn_cast<Constant>(value);
    Constant *lane = constant && isa<ScalableVectorType>(value->getType()) ? constant->getSplatValue() : nullptr;
    return lane ? ConstantVector::getSplat(cast<VectorType>(remapType(value->getType()))->getElementCount(), lane) : nullptr;
  }
};

} // namespace

extern "C" {

bool adjoin_is_scalable(Type *type) { return type->isScalableTy(); }

// Calls that take such vectors no longer fit their callees, and must be replaced.
void adjoin_fix_vector_length(Function *function, unsigned scale) {
  Fixer fixer(scale);
  ValueToValueMapTy map;
  for (Instruction &instruction : instructions(function)) {
    bool isSplat = isa<ShuffleVectorInst>(instruction) && instruction.getType()->isScalableTy();
    RemapInstruction(&instruction, map, RF_IgnoreMissingLocals | RF_NoModuleLevelChanges, &fixer, &fixer);
    if (!isSplat) continue;
    unsigned lanes = cast<FixedVectorType>(instruction.getType())->getNumElements();
    cast<ShuffleVectorInst>(instruction).setShuffleMask(SmallVector<int>(lanes, 0));
  }
}
}
