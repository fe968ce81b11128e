/* Prints the time to spawn a program that does nothing, and to wait for it. */
#include <spawn.h>
#include <stdio.h>
#include <sys/wait.h>
#include <time.h>

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

int main(void) {
  pid_t child;
  double started = now();
  if (posix_spawn(&child, "/bin/true", nullptr, nullptr, (char *[]){"true", nullptr}, nullptr) ||
      waitpid(child, nullptr, 0) < 0)
    return 1;
  printf("seconds %f\n", now() - started);
  return 0;
}
