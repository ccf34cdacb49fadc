/* What the probe does when a program image ends, in whatever way. */
#pragma once

enum ending {
  /* The program called exit, or returned from main. */
  BY_EXIT,
  /* The program called _exit, _Exit or quick_exit. */
  BY_IMMEDIATE_EXIT,
  /* The stop signal of an `attach:` test is about to kill the process. */
  BY_SIGNAL,
  BY_EXEC,
  BY_DAEMON,
};

/* Lists the live handles, runs the leak check, writes the profiles, and records
 * that this image has nothing more to run. It leaves errno as it was. */
void finish_image(enum ending ending);
