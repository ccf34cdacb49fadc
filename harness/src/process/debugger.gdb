# What `harness replay --gdb` tells gdb before it starts the program.
set confirm off
set pagination off
set breakpoint pending on
set print thread-events off
set print inferior-events off
set print symbol-loading off
set startup-with-shell on

# Prints what the runtimes have added to their logs since the last time.
define show-reports
  shell for log in "$HARNESS_GDB_LOGS"*; do seen="$HARNESS_GDB_FOLDER/${log##*/}"; [ -f "$log" ] && touch "$seen" && tail -c +$(($(wc -c <"$seen") + 1)) "$log" | tee -a "$seen"; done
end

# Every runtime calls this when it has written a report, in the thread at fault and before it dies.
break __sanitizer_report_error_summary
commands
  silent
  show-reports
  echo \nStopped at this report. `backtrace` shows where, and `continue` goes on.\n
end

# The rest keeps every process of the test under the debugger. The end of one stops all the others,
# so they are set going again. A gdb without Python gives up here, and follows the first process.
python
def living():
    return [inferior for inferior in gdb.inferiors() if inferior.pid]

def go_on():
    while not gdb.selected_inferior().pid and living():
        gdb.execute("inferior %d" % living()[-1].num, to_string=True)
        gdb.execute("continue")
    if not living():
        gdb.execute("inferior 1", to_string=True)

def remind():
    if not gdb.selected_inferior().pid and living():
        print("That process has ended. `go-on` continues the others.")

gdb.events.before_prompt.connect(remind)
end
define go-on
  python go_on()
end
define hookpost-run
  go-on
end
set detach-on-fork off
set schedule-multiple on
