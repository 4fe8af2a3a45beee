; In the style of clang 14: typed pointers, debug intrinsics, and attributes and a layout that have since changed.
; llvm14.bc is this file after llvm-as-14.
target datalayout = "e-m:e-p270:32:32-p271:32:32-p272:64:64-i64:64-f80:128-n8:16:32:64-S128"
target triple = "x86_64-pc-linux-gnu"

; x[0] * x[1] * x[1], through a copy
define dso_local double @f(double* nocapture noundef readonly %x) #0 !dbg !3 {
  call void @llvm.dbg.value(metadata double* %x, metadata !5, metadata !DIExpression()), !dbg !6
  %copy = alloca [2 x double], align 16
  %to = bitcast [2 x double]* %copy to i8*
  %from = bitcast double* %x to i8*
  call void @llvm.lifetime.start.p0i8(i64 16, i8* %to)
  call void @llvm.memcpy.p0i8.p0i8.i64(i8* align 16 %to, i8* align 8 %from, i64 16, i1 false)
  %first = getelementptr inbounds [2 x double], [2 x double]* %copy, i64 0, i64 0
  %second = getelementptr inbounds [2 x double], [2 x double]* %copy, i64 0, i64 1
  %a = load double, double* %first, align 16
  %b = load double, double* %second, align 8
  %ab = fmul double %a, %b, !dbg !6
  %abb = fmul double %ab, %b, !dbg !6
  call void @llvm.lifetime.end.p0i8(i64 16, i8* %to)
  ret double %abb
}

declare void @llvm.dbg.value(metadata, metadata, metadata)
declare void @llvm.lifetime.start.p0i8(i64 immarg, i8* nocapture)
declare void @llvm.lifetime.end.p0i8(i64 immarg, i8* nocapture)
declare void @llvm.memcpy.p0i8.p0i8.i64(i8* noalias nocapture writeonly, i8* noalias nocapture readonly, i64, i1 immarg)

attributes #0 = { argmemonly nounwind readonly uwtable "target-cpu"="x86-64" }

!llvm.dbg.cu = !{!0}
!llvm.module.flags = !{!2}
!0 = distinct !DICompileUnit(language: DW_LANG_C99, file: !1, emissionKind: FullDebug)
!1 = !DIFile(filename: "old.c", directory: ".")
!2 = !{i32 2, !"Debug Info Version", i32 3}
!3 = distinct !DISubprogram(name: "f", file: !1, line: 1, type: !4, spFlags: DISPFlagDefinition, unit: !0)
!4 = !DISubroutineType(types: !{})
!5 = !DILocalVariable(name: "x", arg: 1, scope: !3, file: !1, line: 1)
!6 = !DILocation(line: 1, scope: !3)
