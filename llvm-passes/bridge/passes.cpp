// Registration with a host's pipeline, and running LLVM's passes on one function.
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Target/TargetMachine.h"

#include "versions.h"
#include PASS_PLUGIN_HEADER

#include <dlfcn.h>

using namespace llvm;

void adjoin_teach_attributes();

namespace {

// Mirrors `Stage` in src/ir/host.rs.
enum Stage { PipelineStart, BeforeThinLink, BeforeFullLink, Final, FullLink, ThinLink };
using Callback = bool (*)(Module *, Stage);
Callback callback;
[[maybe_unused]] bool isWholePipeline;

struct AdjoinPass : PassInfoMixin<AdjoinPass> {
  std::function<Stage(Module &)> stageFor;
  explicit AdjoinPass(Stage stage) : stageFor([=](Module &) { return stage; }) {}
  explicit AdjoinPass(Stage (*stageFor)(Module &)) : stageFor(stageFor) {}
  PreservedAnalyses run(Module &module, ModuleAnalysisManager &) {
    return callback(&module, stageFor(module)) ? PreservedAnalyses::none() : PreservedAnalyses::all();
  }
  static bool isRequired() { return true; }
};

#if LLVM_VERSION_MAJOR >= 20
void registerStages(PassBuilder &builder) {
  builder.registerPipelineStartEPCallback(
      [](ModulePassManager &passes, OptimizationLevel) { passes.addPass(AdjoinPass(PipelineStart)); });
  builder.registerOptimizerEarlyEPCallback([](ModulePassManager &passes, OptimizationLevel, ThinOrFullLTOPhase phase) {
    Stage stage = phase == ThinOrFullLTOPhase::FullLTOPreLink   ? BeforeFullLink
                  : phase == ThinOrFullLTOPhase::ThinLTOPreLink ? BeforeThinLink
                  : phase == ThinOrFullLTOPhase::ThinLTOPostLink ? ThinLink
                                                                : Final;
    passes.addPass(AdjoinPass(stage));
  });
}
#else
// The callback is not told the phase. But clang leaves flags on a module that it compiles for a link.
Stage stageInCompiler(Module &module) {
  return !module.getModuleFlag("EnableSplitLTOUnit") ? Final : module.getModuleFlag("ThinLTO") ? BeforeFullLink : BeforeThinLink;
}

void registerStages(PassBuilder &builder) {
  // A linker's pipeline has no start.
  auto hasStart = std::make_shared<bool>();
  builder.registerPipelineStartEPCallback([=](ModulePassManager &passes, OptimizationLevel) {
    *hasStart = true;
    passes.addPass(AdjoinPass(PipelineStart));
  });
  builder.registerOptimizerEarlyEPCallback([=](ModulePassManager &passes, OptimizationLevel) {
    passes.addPass(isWholePipeline ? AdjoinPass(Final) : *hasStart ? AdjoinPass(stageInCompiler) : AdjoinPass(ThinLink));
  });
}
#endif

void registerCallbacks(PassBuilder &builder) {
  registerStages(builder);
  builder.registerFullLinkTimeOptimizationEarlyEPCallback(
      [](ModulePassManager &passes, OptimizationLevel) { passes.addPass(AdjoinPass(FullLink)); });
  builder.registerPipelineParsingCallback(
      [&](StringRef name, ModulePassManager &passes, ArrayRef<PassBuilder::PipelineElement>) {
        if (name == "adjoin") passes.addPass(AdjoinPass(Final));
        // For a linker that gets IR on which no pass has run. LLVM's own name for this would need quotes in a shell.
        if (name == "adjoin-and-O2") {
          isWholePipeline = true;
          passes.addPass(builder.buildPerModuleDefaultPipeline(OptimizationLevel::O2));
        }
        return name == "adjoin" || name == "adjoin-and-O2";
      });
}

struct Optimiser {
  std::unique_ptr<TargetMachine> machine;
  PassBuilder builder;
  LoopAnalysisManager loops;
  FunctionAnalysisManager functions;
  CGSCCAnalysisManager components;
  ModuleAnalysisManager modules;

  explicit Optimiser(TargetMachine *target) : machine(target), builder(target) {
    builder.registerModuleAnalyses(modules);
    builder.registerCGSCCAnalyses(components);
    builder.registerFunctionAnalyses(functions);
    builder.registerLoopAnalyses(loops);
    builder.crossRegisterProxies(loops, functions, components, modules);
  }
};

} // namespace

extern "C" {

// Zero for one that is too old to say. Nothing else of LLVM's may be called before this is known to fit.
unsigned adjoin_host_major_version() {
  unsigned major = 0;
  if (void *ask = dlsym(RTLD_DEFAULT, "LLVMGetVersion"))
    reinterpret_cast<void (*)(unsigned *, unsigned *, unsigned *)>(ask)(&major, nullptr, nullptr);
  return major;
}

// See the plugin's linker script.
void adjoin_missing_symbol() {
  fputs("adjoin: this compiler does not offer its plugins all of LLVM\n"
        "  fix: use a compiler that links LLVM as a shared library, as distributions' do\n", stderr);
  _Exit(1);
}

void adjoin_plugin_info(Callback run, const char *version, PassPluginLibraryInfo *info) {
  callback = run;
  adjoin_teach_attributes();
  *info = {LLVM_PLUGIN_API_VERSION, "adjoin", version, registerCallbacks};
}

// As the host was given it, which may be a link.
const char *adjoin_plugin_path() {
  Dl_info found;
  return dladdr(&callback, &found) && found.dli_fname ? found.dli_fname : "";
}

void adjoin_report_error(Module *module, const char *message) {
  module->getContext().emitError(message);
}

// Without a target, passes assume a machine with no special instructions.
Optimiser *adjoin_optimiser_new(Module *module, bool withTarget) {
  std::string error;
  const auto &triple = module->getTargetTriple();
  const Target *target = withTarget ? TargetRegistry::lookupTarget(triple, error) : nullptr;
  return new Optimiser(target ? target->createTargetMachine(triple, "", "", {}, std::nullopt) : nullptr);
}

void adjoin_optimiser_free(Optimiser *optimiser) { delete optimiser; }

bool adjoin_optimiser_run(Optimiser *optimiser, Function *function, const char *pipeline) {
  FunctionPassManager passes;
  if (errorToBool(optimiser->builder.parsePassPipeline(passes, pipeline))) return false;
  passes.run(*function, optimiser->functions);
  // The engine edits functions between runs, so nothing may stay cached.
  optimiser->functions.clear();
  return true;
}
}
