; What rewritten kernels call. wb_load is wb_access for a load in the memory that its site last used.
declare ptr @wb_access(i32, ptr, i64, i32, i32)
@wb_recent = external hidden global ptr
@wb_shift = external hidden global i64
define internal ptr @wb_load(i32 %site, ptr %at, i64 %size, i32 %alignment, i32 %how) alwaysinline {
  %start = ptrtoint ptr %at to i64
  %end = call i64 @llvm.uadd.sat(i64 %start, i64 %size)
  %all = load ptr, ptr @wb_recent
  %low.at = getelementptr [2 x i64], ptr %all, i32 %site
  %high.at = getelementptr i64, ptr %low.at, i32 1
  %low = load i64, ptr %low.at
  %high = load i64, ptr %high.at
  %below = icmp ult i64 %start, %low
  %above = icmp ugt i64 %end, %high
  %outside = or i1 %below, %above
  %bits = trunc i64 %start to i32
  %rest = urem i32 %bits, %alignment
  %misaligned = icmp ne i32 %rest, 0
  %unusual = or i1 %outside, %misaligned
  br i1 %unusual, label %ask, label %known
known:
  %segment = lshr i64 %start, 24
  %is.shared = icmp eq i64 %segment, 1
  %shift = load i64, ptr @wb_shift
  %added = select i1 %is.shared, i64 %shift, i64 0
  %sum = add i64 %start, %added
  %found = inttoptr i64 %sum to ptr
  ret ptr %found
ask:
  %given = call ptr @wb_access(i32 %site, ptr %at, i64 %size, i32 %alignment, i32 %how) cold
  ret ptr %given
}
declare void @wb_join(i32)
declare void @wb_product(i32, ptr, ptr)
declare void @wb_trap(i32)
