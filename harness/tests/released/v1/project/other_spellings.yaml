sanitizers: leak
vars: {folder: bits}
builds:
  - {name: bugs, sources: bugs.c, flags: -pthread}
tests:
  - {name: workdir, command: "test -f pool.c && ${build.bugs}", workdir: "${folder}"}
  - {name: working-directory, command: "test -f pool.c && ${build.bugs}", working_directory: bits}
