// Thin calls into LLVM's dominators, loops, scalar evolution and value tracking.
#include "llvm/ADT/PostOrderIterator.h"
#include "llvm/Analysis/AssumptionCache.h"
#include "llvm/Analysis/BasicAliasAnalysis.h"
#include "llvm/Analysis/CFG.h"
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/Analysis/ScalarEvolutionExpressions.h"
#include "llvm/Analysis/ScopedNoAliasAA.h"
#include "llvm/Analysis/TargetLibraryInfo.h"
#include "llvm/Analysis/TypeBasedAliasAnalysis.h"
#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/Dominators.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/ScalarEvolutionExpander.h"

#include "versions.h"

#include <array>
#include <numeric>

using namespace llvm;

namespace {

struct Analyses {
  DominatorTree dominators;
  LoopInfo loops;
  AssumptionCache assumptions;
  TargetLibraryInfoImpl libraryFacts;
  TargetLibraryInfo library;
  ScalarEvolution evolution;

  explicit Analyses(Function &f)
      : dominators(f), loops(dominators), assumptions(f), libraryFacts(Triple(f.getParent()->getTargetTriple())),
        library(libraryFacts), evolution(f, library, assumptions, dominators, loops) {}

  SCEVExpander expander() { return SCEVExpander(evolution, BEFORE_22(evolution.getDataLayout(), ) "adjoin"); }

  bool canExpandBefore(const SCEV *expression, Loop *loop) {
    Instruction *at = loop->getLoopPreheader()->getTerminator();
    return expression && expander().isSafeToExpandAt(expression, at);
  }

  Value *expandBefore(const SCEV *expression, Loop *loop) {
    if (!canExpandBefore(expression, loop)) return nullptr;
    return expander().expandCodeFor(expression, nullptr, loop->getLoopPreheader()->getTerminator());
  }

  // What a pointer is in the first and the last iteration. Nulls unless it moves evenly.
  std::array<const SCEV *, 2> rangeOf(Value *pointer, Loop *loop) {
    const SCEV *fixed = evolution.getSCEV(pointer);
    if (evolution.isLoopInvariant(fixed, loop)) return {fixed, fixed};
    const SCEVAddRecExpr *recurrence = affineIn(pointer, loop);
    const SCEV *count = evolution.getExitCount(loop, loop->getLoopLatch());
    if (!recurrence || isa<SCEVCouldNotCompute>(count)) return {};
    return {recurrence->getStart(), recurrence->evaluateAtIteration(count, evolution)};
  }

  // Bounds on what an address is anywhere in a nest of loops. Nulls unless it moves evenly in each.
  std::array<const SCEV *, 2> hullOf(const SCEV *address, Loop *nest) {
    if (evolution.isLoopInvariant(address, nest)) return {address, address};
    auto *recurrence = dyn_cast<SCEVAddRecExpr>(address);
    if (!recurrence || !recurrence->isAffine()) return {};
    const Loop *loop = recurrence->getLoop();
    const SCEV *step = recurrence->getStepRecurrence(evolution), *count = evolution.getBackedgeTakenCount(loop);
    if (isa<SCEVCouldNotCompute>(count) || !evolution.isLoopInvariant(count, nest) || !evolution.isLoopInvariant(step, nest))
      return {};
    auto [low, high] = hullOf(recurrence->getStart(), nest);
    if (!low) return {};
    const SCEV *travel = evolution.getMulExpr(step, evolution.getTruncateOrZeroExtend(count, step->getType()));
    const SCEV *zero = evolution.getZero(step->getType());
    return {evolution.getAddExpr(low, evolution.getSMinExpr(travel, zero)),
            evolution.getAddExpr(high, evolution.getSMaxExpr(travel, zero))};
  }

  // How often the back edge is taken before `exiting` leaves, as an i64. Null if that is not known.
  const SCEV *exitCountOf(Loop *loop, BasicBlock *exiting) {
    if (loops.getLoopFor(exiting) != loop) return nullptr;
    const SCEV *count = evolution.getExitCount(loop, exiting);
    if (isa<SCEVCouldNotCompute>(count) || evolution.getTypeSizeInBits(count->getType()) > 64) return nullptr;
    return evolution.getNoopOrZeroExtend(count, Type::getInt64Ty(exiting->getContext()));
  }

  const SCEVAddRecExpr *affineIn(Value *value, Loop *loop) {
    if (!evolution.isSCEVable(value->getType())) return nullptr;
    auto *recurrence = dyn_cast<SCEVAddRecExpr>(evolution.getSCEV(value));
    return recurrence && recurrence->isAffine() && recurrence->getLoop() == loop ? recurrence : nullptr;
  }

  // An index that wrapped would be out of bounds, so constant factors count even without no-wrap flags.
  uint64_t multipleOf(const SCEV *term, unsigned depth = 0) {
    if (auto *constant = dyn_cast<SCEVConstant>(term)) return constant->getAPInt().abs().getLimitedValue();
    if (depth < 6 && isa<SCEVAddExpr, SCEVAddRecExpr>(term)) {
      uint64_t common = 0;
      for (const SCEV *operand : term->operands()) common = std::gcd(common, multipleOf(operand, depth + 1));
      return common;
    }
    if (isa<SCEVMulExpr>(term) && isa<SCEVConstant>(term->operands()[0])) return multipleOf(term->operands()[0]);
    return uint64_t(1) << std::min(evolution.getMinTrailingZeros(term), 20u);
  }
};

} // namespace

extern "C" {

Analyses *adjoin_analyses_new(Function *function) { return new Analyses(*function); }
void adjoin_analyses_free(Analyses *a) { delete a; }

bool adjoin_is_irreducible(Analyses *a, Function *function) {
  ReversePostOrderTraversal<Function *> order(function);
  return containsIrreducibleCFG<BasicBlock *>(order, a->loops);
}

BasicBlock *adjoin_immediate_dominator(Analyses *a, BasicBlock *block) {
  DomTreeNode *node = a->dominators.getNode(block);
  return node && node->getIDom() ? node->getIDom()->getBlock() : nullptr;
}

bool adjoin_dominates(Analyses *a, BasicBlock *first, BasicBlock *second) {
  return a->dominators.dominates(first, second);
}

bool adjoin_edge_dominates(Analyses *a, BasicBlock *from, BasicBlock *to, BasicBlock *block) {
  return a->dominators.dominates(BasicBlockEdge(from, to), block);
}

// The header of the innermost loop around the block, after skipping `outward` loops.
BasicBlock *adjoin_loop_header(Analyses *a, BasicBlock *block, unsigned outward) {
  Loop *loop = a->loops.getLoopFor(block);
  for (; loop && outward; outward--) loop = loop->getParentLoop();
  return loop ? loop->getHeader() : nullptr;
}

// Computes in the preheader what a pointer is in the first and the last iteration of a loop that ends at its latch.
bool adjoin_expand_range(Analyses *a, Value *pointer, BasicBlock *header, Value **ends) {
  Loop *loop = a->loops.getLoopFor(header);
  auto [first, last] = a->rangeOf(pointer, loop);
  return (ends[0] = a->expandBefore(first, loop)) && (ends[1] = a->expandBefore(last, loop));
}

bool adjoin_has_range(Analyses *a, Value *pointer, BasicBlock *header) {
  Loop *loop = a->loops.getLoopFor(header);
  auto [first, last] = a->rangeOf(pointer, loop);
  return a->canExpandBefore(first, loop) && a->canExpandBefore(last, loop);
}

// Computes in the preheader the lowest and the highest that a pointer is anywhere in a loop. Without `ends`, only says
// whether it can.
bool adjoin_expand_hull(Analyses *a, Value *pointer, BasicBlock *header, Value **ends) {
  Loop *loop = a->loops.getLoopFor(header);
  auto [low, high] = a->hullOf(a->evolution.getSCEV(pointer), loop);
  if (!a->canExpandBefore(low, loop) || !a->canExpandBefore(high, loop)) return false;
  if (ends) ends[0] = a->expandBefore(low, loop), ends[1] = a->expandBefore(high, loop);
  return true;
}

// For a pointer that has a range: computes in the preheader what it grows by.
Value *adjoin_expand_stride(Analyses *a, Value *pointer, BasicBlock *header) {
  Loop *loop = a->loops.getLoopFor(header);
  const SCEVAddRecExpr *recurrence = a->affineIn(pointer, loop);
  if (!recurrence) return ConstantInt::get(Type::getInt64Ty(pointer->getContext()), 0);
  return a->expandBefore(recurrence->getStepRecurrence(a->evolution), loop);
}

// The same pointer grows by a multiple of this, which is zero if it stays.
uint64_t adjoin_stride_multiple(Analyses *a, Value *pointer, BasicBlock *header) {
  const SCEVAddRecExpr *recurrence = a->affineIn(pointer, a->loops.getLoopFor(header));
  return recurrence ? a->multipleOf(recurrence->getStepRecurrence(a->evolution)) : 0;
}

bool adjoin_is_product(Analyses *a, Value *value, Value **factors, size_t count) {
  Type *word = Type::getInt64Ty(value->getContext());
  auto asWord = [&](Value *integer) { return a->evolution.getTruncateOrZeroExtend(a->evolution.getSCEV(integer), word); };
  const SCEV *product = a->evolution.getOne(word);
  for (Value *factor : ArrayRef(factors, count)) product = a->evolution.getMulExpr(product, asWord(factor));
  return a->evolution.getMinusSCEV(asWord(value), product)->isZero();
}

unsigned adjoin_max_trip_count(Analyses *a, BasicBlock *header) {
  return a->evolution.getSmallConstantMaxTripCount(a->loops.getLoopFor(header));
}

Value *adjoin_expand_exit_count(Analyses *a, BasicBlock *header, BasicBlock *exiting) {
  Loop *loop = a->loops.getLoopFor(header);
  return a->expandBefore(a->exitCountOf(loop, exiting), loop);
}

bool adjoin_has_exit_count(Analyses *a, BasicBlock *header, BasicBlock *exiting) {
  Loop *loop = a->loops.getLoopFor(header);
  return a->canExpandBefore(a->exitCountOf(loop, exiting), loop);
}

// Computes in the preheader what a header phi grows by in each iteration.
Value *adjoin_expand_step(Analyses *a, PHINode *phi, bool *noSignedWrap) {
  Loop *loop = a->loops.getLoopFor(phi->getParent());
  const SCEVAddRecExpr *recurrence = a->affineIn(phi, loop);
  if (!recurrence) return nullptr;
  *noSignedWrap = recurrence->hasNoSignedWrap();
  return a->expandBefore(recurrence->getStepRecurrence(a->evolution), loop);
}

// Zero unless the value grows by a constant in each iteration.
int64_t adjoin_constant_step(Analyses *a, Value *value, BasicBlock *header) {
  const SCEVAddRecExpr *recurrence = a->affineIn(value, a->loops.getLoopFor(header));
  auto *step = recurrence ? dyn_cast<SCEVConstant>(recurrence->getStepRecurrence(a->evolution)) : nullptr;
  return step ? step->getAPInt().trySExtValue().value_or(0) : 0;
}

bool adjoin_constant_distance(Analyses *a, Value *from, Value *to, int64_t *bytes) {
  auto *distance = dyn_cast<SCEVConstant>(a->evolution.getMinusSCEV(a->evolution.getSCEV(to), a->evolution.getSCEV(from)));
  if (distance) *bytes = distance->getAPInt().getSExtValue();
  return distance;
}

// Whether an instruction may change what a load has read in the same iteration.
bool adjoin_may_overwrite(Analyses *a, Instruction *instruction, LoadInst *load) {
  if (!instruction->mayWriteToMemory()) return false;
  BasicAAResult basic(load->getDataLayout(), *load->getFunction(), a->library, a->assumptions, &a->dominators);
  ScopedNoAliasAAResult scoped;
  AAResults aliases(a->library);
  aliases.addAAResult(basic), aliases.addAAResult(scoped);
  return isModSet(aliases.getModRefInfo(instruction, MemoryLocation::get(load)));
}

// Whether two loads or stores may reach the same memory, in any iterations.
bool adjoin_may_meet(Analyses *a, Instruction *first, Instruction *second) {
  BasicAAResult basic(first->getDataLayout(), *first->getFunction(), a->library, a->assumptions, &a->dominators);
  ScopedNoAliasAAResult scoped;
  TypeBasedAAResult typed SINCE_20((false));
  AAResults aliases(a->library);
  aliases.addAAResult(basic), aliases.addAAResult(scoped), aliases.addAAResult(typed);
  auto anywhere = [](Instruction *access) {
    return MemoryLocation::getBeforeOrAfter(getLoadStorePointerOperand(access), access->getAAMetadata());
  };
  return !aliases.isNoAlias(anywhere(first), anywhere(second));
}

struct IntegerFacts {
  int64_t low, high, multiple, remainder;
};

// The value lies in [low, high], and is `remainder` plus some number of times `multiple`.
void adjoin_integer_facts(Analyses *a, Value *value, IntegerFacts *facts) {
  *facts = {INT64_MIN, INT64_MAX, 1, 0};
  if (!value->getType()->isIntegerTy() || value->getType()->getIntegerBitWidth() > 64) return;
  const SCEV *expression = a->evolution.getSCEV(value);
  ConstantRange range = a->evolution.getSignedRange(expression);
  if (!range.isEmptySet()) {
    facts->low = range.getSignedMin().getSExtValue();
    facts->high = range.getSignedMax().getSExtValue();
  }
  const SCEV *start = expression;
  while (auto *recurrence = dyn_cast<SCEVAddRecExpr>(start)) start = recurrence->getStart();
  if (auto *sum = dyn_cast<SCEVAddExpr>(start)) start = sum->getOperand(0);
  if (auto *constant = dyn_cast<SCEVConstant>(start)) {
    facts->remainder = constant->getAPInt().getSExtValue();
    expression = a->evolution.getMinusSCEV(expression, constant);
  }
  uint64_t multiple = a->multipleOf(expression);
  facts->multiple = multiple > 0 && multiple < (1u << 30) ? multiple : 1;
}

// Calls `term` for each variable index and its scale in bytes, and gives the constant part.
bool adjoin_gep_offset(Value *gep, Module *module, int64_t *constant, void *context,
                       void (*term)(void *, Value *, int64_t)) {
  const DataLayout &layout = module->getDataLayout();
  unsigned width = layout.getIndexTypeSizeInBits(gep->getType()->getScalarType());
  std::conditional_t<LLVM_VERSION_MAJOR >= 20, SmallMapVector<Value *, APInt, 4>, MapVector<Value *, APInt>> variable;
  APInt fixed(width, 0);
  if (!cast<GEPOperator>(gep)->collectOffset(layout, width, variable, fixed)) return false;
  *constant = fixed.getSExtValue();
  for (auto &[index, scale] : variable) term(context, index, scale.getSExtValue());
  return true;
}

Value *adjoin_underlying_object(Value *pointer) { return getUnderlyingObject(pointer, 12); }
}
