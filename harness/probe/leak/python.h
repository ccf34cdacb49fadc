/* Python keeps the locals of running functions in memory that it maps itself,
 * which no leak check scans. Whatever they hold would look leaked in a process
 * that is checked while Python code runs, as before `os.execv`. */
#pragma once

/* If the program is Python, this has it take that memory from malloc. It must
 * run before the interpreter starts. */
void python_prepare(void);
