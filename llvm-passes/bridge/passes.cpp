// Registration with a host's pipeline, and running LLVM's passes on one function.
#include "llvm/IR/DiagnosticInfo.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Plugins/PassPlugin.h"
#include "llvm/Target/TargetMachine.h"

#include <dlfcn.h>

using namespace llvm;

void adjoin_teach_attributes();

namespace {

// Mirrors `Stage` in src/ir/host.rs.
enum Stage { PipelineStart, BeforeThinLink, BeforeFullLink, Final, FullLink, ThinLink };
using Callback = bool (*)(Module *, Stage);
Callback callback;

struct AdjoinPass : PassInfoMixin<AdjoinPass> {
  Stage stage;
  explicit AdjoinPass(Stage stage) : stage(stage) {}
  PreservedAnalyses run(Module &module, ModuleAnalysisManager &) {
    return callback(&module, stage) ? PreservedAnalyses::none() : PreservedAnalyses::all();
  }
  static bool isRequired() { return true; }
};

void registerCallbacks(PassBuilder &builder) {
  builder.registerPipelineStartEPCallback(
      [](ModulePassManager &passes, OptimizationLevel) { passes.addPass(AdjoinPass(PipelineStart)); });
  builder.registerOptimizerEarlyEPCallback([](ModulePassManager &passes, OptimizationLevel, ThinOrFullLTOPhase phase) {
    Stage stage = phase == ThinOrFullLTOPhase::FullLTOPreLink   ? BeforeFullLink
                  : phase == ThinOrFullLTOPhase::ThinLTOPreLink ? BeforeThinLink
                  : phase == ThinOrFullLTOPhase::ThinLTOPostLink ? ThinLink
                                                                : Final;
    passes.addPass(AdjoinPass(stage));
  });
  builder.registerFullLinkTimeOptimizationEarlyEPCallback(
      [](ModulePassManager &passes, OptimizationLevel) { passes.addPass(AdjoinPass(FullLink)); });
  builder.registerPipelineParsingCallback(
      [](StringRef name, ModulePassManager &passes, ArrayRef<PassBuilder::PipelineElement>) {
        if (name == "adjoin") passes.addPass(AdjoinPass(Final));
        return name == "adjoin";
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
  module->getContext().diagnose(DiagnosticInfoGeneric(Twine(message)));
}

// Without a target, passes assume a machine with no special instructions.
Optimiser *adjoin_optimiser_new(Module *module, bool withTarget) {
  std::string error;
  const Triple &triple = module->getTargetTriple();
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
