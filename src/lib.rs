//! Automatic differentiation for LLVM IR.
