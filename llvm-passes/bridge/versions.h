// What differs between the versions of LLVM's C++ interface. `src/ir/versions.rs` has the rest.
#pragma once
#include "llvm/Config/llvm-config.h"

#if LLVM_VERSION_MAJOR >= 20
#define SINCE_20(...) __VA_ARGS__
#else
#define SINCE_20(...)
#endif

#if LLVM_VERSION_MAJOR >= 22
#define BEFORE_22(...)
#define PASS_PLUGIN_HEADER "llvm/Plugins/PassPlugin.h"
#else
#define BEFORE_22(...) __VA_ARGS__
#define PASS_PLUGIN_HEADER "llvm/Passes/PassPlugin.h"
#endif
