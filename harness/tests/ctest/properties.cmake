# Every property that harness honours. A name starts with the status that the test must get.

app(passed.plain "print;hello" LABELS one RUN_SERIAL ON RESOURCE_LOCK lock PROCESSORS 64)
t(broken.status "exit 3")
t(passed.literal [[a=1 && test ${a} = 1]])
add_test(NAME broken.unbuilt COMMAND ${CMAKE_BINARY_DIR}/unbuilt)
t(broken.required true REQUIRED_FILES missing)
t(passed.required true REQUIRED_FILES CMakeCache.txt)
t(passed.folder "test -f CMakeLists.txt" WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}/sub)
t(broken.folder true WORKING_DIRECTORY ${CMAKE_SOURCE_DIR}/missing)
t(broken.timeout "exec sleep 30" TIMEOUT 0.2)
t(passed.no-timeout "sleep 0.1" TIMEOUT 0)
t(passed.ignored true TIMEOUT_AFTER_MATCH "5;never" RESOURCE_GROUPS ports:1)

t(passed.environment [[test "$A,$B,$OUTER" = "a=1,," && ! printenv OUTER]] ENVIRONMENT "A=a=1;B=;OUTER")
t(passed.modified [[test "$A,$B,$C,$D,$OUTER" = "1,0:2:3,<c>,oldd,outer:more" && test "$E" = "$(printf '0\0731')"]]
  ENVIRONMENT "A=1;B=2;D=old"
  ENVIRONMENT_MODIFICATION "A=set:5;A=reset:;B=path_list_append:3;B=path_list_prepend:0;C=set:c;C=string_append:>;C=string_prepend:<;D=unset:;D=string_append:d;E=cmake_list_append:1;E=cmake_list_prepend:0;OUTER=path_list_append:more")
t(broken.modified true ENVIRONMENT_MODIFICATION A=double:1)

t(passed.inverted false WILL_FAIL ON)
t(broken.inverted true WILL_FAIL ON)
t(broken.inverted-signal "kill -SEGV $$" WILL_FAIL ON)
t(broken.inverted-timeout "exec sleep 30" WILL_FAIL ON TIMEOUT 0.2)
t(passed.inverted-fail "echo bad" WILL_FAIL ON FAIL_REGULAR_EXPRESSION bad)
t(passed.inverted-missing true WILL_FAIL ON PASS_REGULAR_EXPRESSION good)
t(broken.inverted-pass "echo good && false" WILL_FAIL ON PASS_REGULAR_EXPRESSION good)

t(passed.any-of "echo two && false" PASS_REGULAR_EXPRESSION "one;two")
t(broken.none-of "echo three" PASS_REGULAR_EXPRESSION "one;two")
t(broken.pass-signal "echo good && kill -SEGV $$" PASS_REGULAR_EXPRESSION good)
t(broken.fail-wins "echo good bad" PASS_REGULAR_EXPRESSION good FAIL_REGULAR_EXPRESSION "worse;bad")
t(passed.merged "echo a && echo b >&2 && echo c" PASS_REGULAR_EXPRESSION "^a.b.c.$")
t(broken.line-anchor "echo a && echo b" PASS_REGULAR_EXPRESSION "^b")
t(passed.brace "echo 'a{2}'" PASS_REGULAR_EXPRESSION "a{2}")
t(passed.brackets "echo 'x[12:34]y'" PASS_REGULAR_EXPRESSION [=[x([[0-9]*:[0-9]*\])*y]=])
t(passed.line-ends [[printf 'a\r\nb\0c']] PASS_REGULAR_EXPRESSION "^a\nb\nc\n$")
t(passed.invalid-fail "echo '(a'" FAIL_REGULAR_EXPRESSION "(a")
t(broken.invalid-pass "echo a" PASS_REGULAR_EXPRESSION "a**")

t(skipped.status "exit 77" SKIP_RETURN_CODE 77 WILL_FAIL ON)
t(broken.other-status "exit 76" SKIP_RETURN_CODE 77)
t(skipped.pattern "echo skip bad && false" SKIP_REGULAR_EXPRESSION skip FAIL_REGULAR_EXPRESSION bad)
t(broken.skip-signal "echo skip && kill -SEGV $$" SKIP_REGULAR_EXPRESSION skip)
t(skipped.disabled false DISABLED ON FIXTURES_SETUP off ENVIRONMENT LSAN_OPTIONS=suppressions=missing)
t(passed.disabled-setup true FIXTURES_REQUIRED off)

t(skipped.setup "exit 77" SKIP_RETURN_CODE 77 FIXTURES_SETUP optional)
t(passed.skipped-setup true FIXTURES_REQUIRED optional)

t(passed.after-broken true DEPENDS "broken.status;no-such-test")
t(passed.user "test -f made" FIXTURES_REQUIRED file)
t(passed.setup "touch made" FIXTURES_SETUP file)
t(passed.cleanup "rm made" FIXTURES_CLEANUP file)

t(twin true)
add_subdirectory(sub)
