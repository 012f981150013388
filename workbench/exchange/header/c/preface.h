/* Tuned kernels, exported by kernel-workbench. Export again instead of editing this file.

   It is C99 and C++11, and needs only the standard library (link with -lm). The interface comes
   first. The winners come last, each with its device, source hash and measured time. */
