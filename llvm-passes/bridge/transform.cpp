// Thin calls into LLVM's cloning, inlining and block utilities.
#include "llvm/Analysis/LoopInfo.h"
#include "llvm/IR/DebugInfo.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/MDBuilder.h"
#include "llvm/IR/Module.h"
#include "llvm/Transforms/Utils/BasicBlockUtils.h"
#include "llvm/Transforms/Utils/Cloning.h"
#include "llvm/Transforms/Utils/Local.h"
#include "llvm/Transforms/Utils/ModuleUtils.h"

using namespace llvm;

namespace {

using Kinds = ArrayRef<Attribute::AttrKind>;

constexpr Attribute::AttrKind Passing[] = {Attribute::ZExt,        Attribute::SExt,      Attribute::InReg,
                                           Attribute::ByVal,       Attribute::StructRet, Attribute::Nest,
                                           Attribute::ElementType, Attribute::ImmArg,    Attribute::Alignment};

constexpr Attribute::AttrKind CodeGeneration[] = {
    Attribute::NoUnwind,        Attribute::UWTable,        Attribute::NoRedZone,      Attribute::NullPointerIsValid,
    Attribute::SanitizeAddress, Attribute::SanitizeThread, Attribute::SanitizeMemory, Attribute::Convergent,
    Attribute::StrictFP,        Attribute::NoReturn,       Attribute::StackProtect,   Attribute::StackProtectStrong,
    Attribute::StackProtectReq, Attribute::SafeStack,      Attribute::ShadowCallStack, Attribute::SanitizeHWAddress,
    Attribute::SanitizeMemTag,  Attribute::SpeculativeLoadHardening, Attribute::FnRetThunkExtern};

AttributeSet keepOnly(LLVMContext &context, AttributeSet attributes, Kinds kinds) {
  AttrBuilder kept(context);
  for (Attribute attribute : attributes)
    if (attribute.isStringAttribute() ? attribute.getKindAsString() != "alloc-family"
                                      : is_contained(kinds, attribute.getKindAsEnum()))
      kept.addAttribute(attribute);
  return AttributeSet::get(context, kept);
}

} // namespace

extern "C" {

// An internal copy whose type may have more parameters, without debug records for variables.
Function *adjoin_clone_function(Function *original, FunctionType *type, const char *name) {
  Function *copy = Function::Create(type, GlobalValue::ExternalLinkage, name, original->getParent());
  ValueToValueMapTy map;
  for (Argument &argument : original->args()) map[&argument] = copy->getArg(argument.getArgNo());
  SmallVector<ReturnInst *> returns;
  CloneFunctionInto(copy, original, map, CloneFunctionChangeType::LocalChangesOnly, returns);
  copy->setVisibility(GlobalValue::DefaultVisibility);
  copy->setDLLStorageClass(GlobalValue::DefaultStorageClass);
  copy->setLinkage(GlobalValue::InternalLinkage);
  copy->setComdat(nullptr);
  copy->setSection("");
  for (Instruction &instruction : instructions(copy)) instruction.dropDbgRecords();
  return copy;
}

// The copies use one another, and the same values as before from outside. Their phis know only the copied blocks.
void adjoin_clone_blocks(BasicBlock **blocks, size_t count, Function *into, BasicBlock **copies) {
  ValueToValueMapTy map;
  for (size_t i = 0; i < count; i++) map[blocks[i]] = copies[i] = CloneBasicBlock(blocks[i], map, "", into);
  for (size_t i = 0; i < count; i++)
    for (PHINode &phi : copies[i]->phis())
      phi.removeIncomingValueIf([&](unsigned at) { return !map.count(phi.getIncomingBlock(at)); }, false);
  remapInstructionsInBlocks(ArrayRef(copies, count), map);
}

void adjoin_copy_target_attributes(Function *to, Function *from) {
  AttrBuilder kept(to->getContext(), keepOnly(to->getContext(), from->getAttributes().getFnAttrs(), CodeGeneration));
  kept.removeAttribute(Attribute::NoUnwind).removeAttribute(Attribute::NoReturn).removeAttribute("adjoin-rule");
  to->addFnAttrs(kept);
}

// Index -1 is the result. The target is a function or a call.
void adjoin_copy_convention(Value *to, int toIndex, Function *from, int fromIndex) {
  LLVMContext &context = to->getContext();
  AttrBuilder kept(context, keepOnly(context, from->getAttributes().getAttributes(fromIndex + 1), Passing));
  if (auto *function = dyn_cast<Function>(to))
    function->setAttributes(function->getAttributes().addAttributesAtIndex(context, toIndex + 1, kept));
  else if (auto *call = dyn_cast<CallBase>(to))
    call->setAttributes(call->getAttributes().addAttributesAtIndex(context, toIndex + 1, kept));
}

void adjoin_scrub_metadata(Instruction *instruction) {
  instruction->dropUnknownNonDebugMetadata({LLVMContext::MD_tbaa, LLVMContext::MD_tbaa_struct, LLVMContext::MD_prof,
                                            LLVMContext::MD_range, LLVMContext::MD_fpmath});
  instruction->setMetadata(LLVMContext::MD_DIAssignID, nullptr);
}

// A library's flags, such as its PIC level, must not change those of the module that it joins.
void adjoin_forget_module_flags(Module *module) {
  cantFail(module->materializeMetadata());
  for (const char *name : {"llvm.module.flags", "llvm.ident", "llvm.errno.tbaa"})
    if (NamedMDNode *node = module->getNamedMetadata(name)) node->clearOperands();
}

void adjoin_confine_to_arguments(Function *function) { function->setOnlyAccessesInaccessibleMemOrArgMem(); }

// Replaces the addresses of labels with small numbers, wherever they are kept, and computed gotos with switches.
void adjoin_number_labels(Function *function) {
  LLVMContext &context = function->getContext();
  DenseMap<BasicBlock *, ConstantInt *> numbers;
  for (BasicBlock &block : make_early_inc_range(*function)) {
    auto *jump = dyn_cast<IndirectBrInst>(block.getTerminator());
    if (!jump) continue;
    BasicBlock *nowhere = BasicBlock::Create(context, "", function);
    new UnreachableInst(context, nowhere);
    IRBuilder<> builder(jump);
    SwitchInst *choice = builder.CreateSwitch(builder.CreatePtrToInt(jump->getAddress(), builder.getInt64Ty()), nowhere);
    for (BasicBlock *target : successors(jump)) {
      ConstantInt *number = numbers.try_emplace(target, builder.getInt64(numbers.size() + 1)).first->second;
      if (choice->findCaseValue(number) == choice->case_default()) choice->addCase(number, target);
      else target->removePredecessor(&block, true);
    }
    jump->eraseFromParent();
  }
  for (auto [block, number] : numbers)
    if (BlockAddress *address = BlockAddress::lookup(block)) {
      address->replaceAllUsesWith(ConstantExpr::getIntToPtr(number, address->getType()));
      address->destroyConstant();
    }
}

void adjoin_allow_unwinding(CallBase *call) { call->removeFnAttr(Attribute::NoUnwind); }

void adjoin_mark_pure(CallBase *call) {
  call->setDoesNotAccessMemory();
  call->setDoesNotThrow();
  call->addFnAttr(Attribute::WillReturn);
}

// Keeps LLVM from vectorising or unrolling the loop that this branch closes.
void adjoin_mark_fallback(Instruction *back) {
  LLVMContext &context = back->getContext();
  auto hint = [&](const char *name) { return MDNode::get(context, MDString::get(context, name)); };
  MDNode *loop = MDNode::getDistinct(context, {nullptr, hint("llvm.loop.disable_nonforced")});
  loop->replaceOperandWith(0, loop);
  back->setMetadata(LLVMContext::MD_loop, loop);
}

bool adjoin_is_fallback(Instruction *back) {
  return findOptionMDForLoopID(back->getMetadata(LLVMContext::MD_loop), "llvm.loop.disable_nonforced");
}

void adjoin_forbid_unrolling(Instruction *back) {
  LLVMContext &context = back->getContext();
  MDNode *hint = MDNode::get(context, MDString::get(context, "llvm.loop.unroll.runtime.disable"));
  back->setMetadata(LLVMContext::MD_loop, makePostTransformationMetadata(context, back->getMetadata(LLVMContext::MD_loop), {}, {hint}));
}

void adjoin_ask_for_jam(Instruction *back, uint32_t count) {
  LLVMContext &context = back->getContext();
  Metadata *hint[] = {MDString::get(context, "llvm.loop.unroll_and_jam.count"),
                      ConstantAsMetadata::get(ConstantInt::get(Type::getInt32Ty(context), count))};
  MDNode *loop = MDNode::getDistinct(context, {nullptr, MDNode::get(context, hint)});
  loop->replaceOperandWith(0, loop);
  back->setMetadata(LLVMContext::MD_loop, loop);
}

// From `start` on, until that is reached again, accesses of different groups are to different memory.
void adjoin_declare_apart(Instruction *start, Instruction **accesses, const uint32_t *groups, size_t count) {
  LLVMContext &context = start->getContext();
  MDBuilder metadata(context);
  MDNode *domain = metadata.createAnonymousAliasScopeDomain();
  SmallVector<Metadata *> scopes;
  while (scopes.size() <= *std::max_element(groups, groups + count)) {
    scopes.push_back(metadata.createAnonymousAliasScope(domain));
    IRBuilder<>(start).CreateNoAliasScopeDeclaration(MDNode::get(context, scopes.back()));
  }
  for (size_t i = 0; i < count; i++) {
    SmallVector<Metadata *> others(scopes);
    others.erase(others.begin() + groups[i]);
    auto add = [&](unsigned kind, ArrayRef<Metadata *> list) {
      accesses[i]->setMetadata(kind, MDNode::concatenate(accesses[i]->getMetadata(kind), MDNode::get(context, list)));
    };
    add(LLVMContext::MD_alias_scope, scopes[groups[i]]), add(LLVMContext::MD_noalias, others);
  }
}

void adjoin_move_before(Instruction *instruction, Instruction *next) { instruction->moveBefore(*next->getParent(), next->getIterator()); }
void adjoin_drop_poison_flags(Instruction *instruction) { instruction->dropPoisonGeneratingAnnotations(); }
void adjoin_strip_debug_info(Function *function) { stripDebugInfo(*function); }
void adjoin_keep_global(GlobalValue *global) { appendToCompilerUsed(*global->getParent(), {global}); }

bool adjoin_inline(CallBase *call) {
  InlineFunctionInfo info;
  return InlineFunction(*call, info, /*MergeAttributes=*/true, nullptr, /*InsertLifetime=*/false).isSuccess();
}

void adjoin_move_body(Function *to, Function *from) {
  to->splice(to->end(), from);
  for (Argument &argument : from->args()) argument.replaceAllUsesWith(to->getArg(argument.getArgNo()));
  if (from->hasPersonalityFn()) to->setPersonalityFn(from->getPersonalityFn());
}

void adjoin_drop_body(Function *function) { function->deleteBody(); }

// A call or invoke like the given one, placed before it.
CallBase *adjoin_call_like(CallBase *old, Function *callee, Value **arguments, size_t count) {
  ArrayRef<Value *> list(arguments, count);
  CallBase *call;
  if (auto *invoke = dyn_cast<InvokeInst>(old))
    call = InvokeInst::Create(callee, invoke->getNormalDest(), invoke->getUnwindDest(), list, "", old->getIterator());
  else
    call = CallInst::Create(callee, list, "", old->getIterator());
  call->setCallingConv(callee->getCallingConv());
  call->setDebugLoc(old->getDebugLoc());
  return call;
}

void adjoin_call_to_invoke(CallInst *call, BasicBlock *pad) { changeToInvokeAndSplitBasicBlock(call, pad); }
CallInst *adjoin_invoke_to_call(InvokeInst *invoke) { return changeToCall(invoke); }
void adjoin_cut_after(Instruction *instruction) { changeToUnreachable(instruction->getNextNode()); }
void adjoin_remove_unreachable_blocks(Function *function) { EliminateUnreachableBlocks(*function); }

// Puts a block of its own on each edge from one block to another.
BasicBlock *adjoin_isolate_edge(BasicBlock *from, BasicBlock *to) {
  SmallVector<BasicBlock *> edges(count(successors(from), to), from);
  return SplitBlockPredecessors(to, edges, ".edge");
}

// Returns the terminator of a new block that runs before the instruction if the condition holds.
Instruction *adjoin_insert_if(Value *condition, Instruction *before) {
  return SplitBlockAndInsertIfThen(condition, before->getIterator(), false);
}

// Gives the terminators of two new blocks, of which one runs before the instruction.
void adjoin_insert_unlikely_if_else(Value *condition, Instruction *before, Instruction **ends) {
  MDNode *weights = MDBuilder(before->getContext()).createUnlikelyBranchWeights();
  SplitBlockAndInsertIfThenElse(condition, before->getIterator(), &ends[0], &ends[1], weights);
}

Instruction *adjoin_first_insertion_point(BasicBlock *block) { return &*block->getFirstInsertionPt(); }
}
