#include "testing.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "building.h"
#include "profile/filter.h"
#include "profile/source.h"
#include "report/source_lines.h"
#include "report/words.h"

#define LIB "/usr/lib/python3.14/"
#define THREAD "Thread._bootstrap " LIB "threading.py:1;Thread.run " LIB "threading.py:9;"
#define JOIN "main app.py:30;Thread.join " LIB "threading.py:1100"

typedef struct {
    vp_profile *profile;
    vp_summary *summary;
    vp_buffer text;
} fixture;

/* One process that lives for a second. */
static int set_up(void **state) {
    fixture *self = *state = calloc(1, sizeof *self);
    self->profile = vp_profile_new();
    build_thread(self->profile, build_process(self->profile, 50, "python app.py", 1000),
                 "MainThread");
    self->profile->threads.items[1].tid = 50;
    return 0;
}

static int tear_down(void **state) {
    fixture *self = *state;
    vp_summary_free(self->summary);
    vp_profile_free(self->profile);
    vp_buffer_free(&self->text);
    free(self);
    return 0;
}

static void run_for(fixture *self, vp_id thread, const char *frames, unsigned ms) {
    while (ms--)
        build_sample(self->profile, thread, frames, VP_STATE_RUNNING, 1);
}

static vp_summary *summarise(fixture *self, bool wall) {
    vp_summary_free(self->summary);
    self->summary =
        vp_summarise(self->profile, (vp_summary_options){wall, true, .trim_waits = true});
    self->text.size = 0;
    vp_summary_add_text(self->summary, (vp_text_options){100}, &self->text);
    return self->summary;
}

static void assert_first_finding(fixture *self, const char *text) {
    assert_true(summarise(self, false)->findings.count > 0);
    assert_string_equal(self->summary->findings.items[0].text, text);
}

static void recursion_counts_once_towards_a_total(void **state) {
    fixture *self = *state;
    run_for(self, 1, "main app.py:2;walk app.py:5;visit app.py:9;walk app.py:6", 30);
    run_for(self, 1, "main app.py:3;walk app.py:6", 50);
    run_for(self, 1, "main app.py:3;walk app.py:6;deflate libz.so", 20);
    vp_summary *summary = summarise(self, false);
    assert_int_equal(summary->functions.count, 4);
    assert_int_equal(summary->functions.items[0].self_ns, 80 * VP_MILLISECOND);
    assert_int_equal(summary->functions.items[0].total_ns, 100 * VP_MILLISECOND);
    assert_int_equal(summary->lines.count, 1);
    assert_int_equal(summary->lines.items[0].ns, 100 * VP_MILLISECOND);
    assert_int_equal(summary->lines.items[0].native_ns, 20 * VP_MILLISECOND);
    assert_holds(vp_buffer_text(&self->text), "80% Python, 20% native");
    assert_holds(vp_buffer_text(&self->text), "Hot path  main › walk 100%\n");
}

static void native_time_is_charged_to_the_users_line(void **state) {
    fixture *self = *state;
    run_for(self, 1, "main app.py:4;compress " LIB "gzip.py:600;deflate libz.so", 720);
    run_for(self, 1, "main app.py:4;compress " LIB "gzip.py:601", 80);
    run_for(self, 1, "main app.py:5;tidy app.py:9", 190);
    assert_first_finding(self, "81% of the CPU time goes to main (app.py:4), most of it in "
                               "compress › deflate (libz.so). 90% of that is native code.");
    assert_holds(vp_buffer_text(&self->text), "Hot path  main › compress 81% › deflate 73%\n");
}

static void a_light_call_is_not_blamed_for_being_deep(void **state) {
    fixture *self = *state;
    run_for(self, 1, "main app.py:4;kernel libk.so", 700);
    run_for(self, 1, "main app.py:4;compile libk.so;parse libk.so;lower libk.so;emit libk.so", 300);
    assert_holds(summarise(self, false)->findings.items[0].text, "most of it in kernel");
}

static uint64_t self_ms(const vp_summary *summary, const char *name) {
    for (size_t i = 0; i < summary->functions.count; i++) {
        vp_hot_function hot = summary->functions.items[i];
        if (!strcmp(summary->profile->functions.items[hot.function].name, name))
            return hot.self_ns / VP_MILLISECOND;
    }
    return 0;
}

static void a_wait_is_self_time_of_the_function_that_waited(void **state) {
    fixture *self = *state;
    vp_profile *profile = self->profile;
    const char *query = "main app.py:3;step libdb.so;read libc.so.6";
    build_sample(profile, 1, query, VP_STATE_BLOCKED, 300);
    build_sample(profile, 1, query, VP_STATE_RUNNABLE, 20);
    build_sample(profile, 1, "serve libdb.so;read libc.so.6", VP_STATE_BLOCKED, 100);
    build_sample(profile, 1, "read libc.so.6", VP_STATE_BLOCKED, 3);
    self->summary = vp_summarise(profile, (vp_summary_options){.wall = true});
    assert_int_equal(self_ms(self->summary, "main"), 300);
    assert_int_equal(self_ms(self->summary, "serve"), 100);
    assert_int_equal(self_ms(self->summary, "read"), 23);
}

static void a_gil_hog_is_named(void **state) {
    fixture *self = *state;
    vp_id hog = build_thread(self->profile, 1, "hog");
    const char *hogging = THREAD "crunch app.py:7;long_pow python3.14";
    run_for(self, hog, hogging, 900);
    run_for(self, 1, "main app.py:20", 100);
    vp_id cause = build_stack(self->profile, hogging);
    vp_sample *wait = build_sample(self->profile, 1, "main app.py:21", VP_STATE_GIL, 900);
    wait->cause_thread = hog;
    wait->cause_stack = cause;
    assert_first_finding(
        self, "The main thread spent 90% of its time waiting for the GIL. For 100% of that, "
              "thread \"hog\" held it in crunch (app.py:7), inside native long_pow (python3.14).");
}

static void a_long_convoy_is_not_taken_for_an_idle_pool(void **state) {
    fixture *self = *state;
    build_sample(self->profile, 1, JOIN, VP_STATE_LOCK, 1000);
    for (int i = 0; i < 50; i++) {
        vp_id thread = build_thread(self->profile, 1, "");
        run_for(self, thread, THREAD "pay app.py:12", 20);
        build_sample(self->profile, thread,
                     THREAD "pay app.py:11;Condition.__enter__ " LIB "threading.py:3",
                     VP_STATE_LOCK, 980);
    }
    assert_first_finding(
        self, "50 threads spent 98% of their time waiting for a lock in pay (app.py:11).");
}

static void idle_workers_do_not_drown_the_answer(void **state) {
    fixture *self = *state;
    static const char *const idling[] = {
        THREAD "_worker " LIB "concurrent/futures/thread.py:90",
        THREAD "consume app.py:3;Queue.get " LIB "queue.py:2;Condition.wait " LIB "threading.py:3",
        THREAD "drain app.py:8",
        THREAD "serve app.py:9;BaseEventLoop._run_once " LIB "asyncio/base_events.py:1;"
               "EpollSelector.select " LIB "selectors.py:4",
        "blas_thread_server libopenblas.so"};
    for (size_t i = 0; i < 20; i++)
        build_sample(self->profile, build_thread(self->profile, 1, ""), idling[i % 5],
                     i % 5 < 3 ? VP_STATE_LOCK : VP_STATE_BLOCKED, 1000);
    run_for(self, 1, "main app.py:2;parse app.py:40", 100);
    build_sample(self->profile, 1,
                 "main app.py:3;fetch app.py:50;SocketIO.readinto " LIB "socket.py:7;recv libc.so",
                 VP_STATE_BLOCKED, 900);
    assert_first_finding(self, "The program mostly waits: it used 100 ms of CPU time in 1.00 s. "
                               "The main thread spent 90% of its time blocked in fetch "
                               "(app.py:50), in SocketIO.readinto (socket.py:1).");
    assert_int_equal(summarise(self, true)->idle_ns, 20 * VP_SECOND);
    assert_int_equal(self->summary->view_ns, VP_SECOND);
    assert_holds(vp_buffer_text(&self->text), "900 ms  app.py:50  (in fetch)  SocketIO.readinto");
}

static void threads_that_sit_in_io_are_the_answer_when_nothing_runs(void **state) {
    fixture *self = *state;
    build_sample(self->profile, 1, JOIN, VP_STATE_LOCK, 1000);
    for (int i = 0; i < 4; i++)
        build_sample(self->profile, build_thread(self->profile, 1, ""), THREAD "download app.py:6",
                     VP_STATE_BLOCKED, 1000);
    assert_holds(summarise(self, false)->findings.items[0].text,
                 "4 threads spent 100% of their time blocked in download (app.py:6).");
    assert_int_equal(self->summary->findings.count, 1);
}

/* None of these libraries is known by name. */
#define POOL THREAD "serve /site-packages/pool.py:8"
#define MONITOR THREAD "watch /site-packages/monitor.py:4;clock_nanosleep libc.so"

static vp_id build_main_thread(fixture *self, uint32_t pid, const char *command) {
    vp_id thread =
        build_thread(self->profile, build_process(self->profile, pid, command, 1000), "");
    self->profile->threads.items[thread].tid = pid;
    return thread;
}

static void assert_no_finding_holds(fixture *self, const char *part) {
    for (size_t i = 0; i < self->summary->findings.count; i++)
        if (strstr(self->summary->findings.items[i].text, part))
            fail_msg("'%s' in: %s", part, self->summary->findings.items[i].text);
}

static void helpers_are_idle_while_the_program_waits_for_something_else(void **state) {
    fixture *self = *state;
    build_sample(self->profile, 1, "main app.py:3;recv libc.so", VP_STATE_BLOCKED, 800);
    run_for(self, 1, "main app.py:4", 200);
    build_sample(self->profile, build_thread(self->profile, 1, ""), THREAD "beat app.py:9",
                 VP_STATE_BLOCKED, 1000);
    vp_id tracker = build_main_thread(self, 51, "python -c");
    run_for(self, tracker, "track /site-packages/tracker.py:1", 150);
    build_sample(self->profile, tracker, "track /site-packages/tracker.py:5;read libc.so",
                 VP_STATE_BLOCKED, 850);
    assert_first_finding(self,
                         "The program mostly waits: it used 350 ms of CPU time in 1.00 s. The "
                         "main thread of process 50 (python app.py) spent 80% of its time "
                         "blocked in main (app.py:3).");
    assert_int_equal(self->summary->idle_ns, 1850 * VP_MILLISECOND);
}

static void of_two_sleepers_the_one_that_the_program_waits_for_is_named(void **state) {
    fixture *self = *state;
    build_sample(self->profile, 1, JOIN, VP_STATE_LOCK, 900);
    run_for(self, 1, "main app.py:31", 100);
    for (int i = 0; i < 3; i++)
        build_sample(self->profile, build_thread(self->profile, 1, ""), MONITOR, VP_STATE_BLOCKED,
                     1000);
    build_sample(self->profile, build_thread(self->profile, 1, "fetcher"),
                 THREAD "get /site-packages/client.py:7;recv libc.so", VP_STATE_BLOCKED, 900);
    assert_holds(summarise(self, false)->findings.items[0].text,
                 "Thread \"fetcher\" spent 100% of its time blocked in get (client.py:7).");
    assert_int_equal(self->summary->idle_ns, 3 * VP_SECOND);
    const vp_finding *finding = &self->summary->findings.items[0];
    assert_string_equal(self->profile->threads.items[finding->thread].name, "fetcher");
    assert_int_equal(self->profile->frames.items[finding->frame].line, 7);
    assert_int_equal(finding->to_ns - finding->from_ns, 900 * VP_MILLISECOND);
}

static void a_wait_while_workers_run_is_a_wait_for_them(void **state) {
    fixture *self = *state;
    run_for(self, 1, "main app.py:2", 100);
    build_sample(self->profile, 1, "main app.py:3;poll /site-packages/pool.py:2;nanosleep libc.so",
                 VP_STATE_BLOCKED, 900);
    for (int i = 0; i < 2; i++) {
        vp_id worker = build_thread(self->profile, 1, "");
        build_sample(self->profile, worker, POOL, VP_STATE_LOCK, 100 + 450 * i);
        run_for(self, worker, POOL ";job app.py:9", 450);
    }
    assert_first_finding(self, "90% of the CPU time goes to job (app.py:9).");
    assert_holds(self->summary->findings.items[1].text, "for its own workers, in main (app.py:3)");
    assert_no_finding_holds(self, "pool.py");
}

static void a_join_is_no_hot_code_in_the_wall_view(void **state) {
    fixture *self = *state;
    build_sample(self->profile, 1, JOIN, VP_STATE_LOCK, 1000);
    run_for(self, build_thread(self->profile, 1, "worker"), THREAD "job app.py:9", 1000);
    build_sample(self->profile, build_thread(self->profile, 1, "spare"), POOL, VP_STATE_LOCK, 1000);
    for (int omit_idle = 0; omit_idle < 2; omit_idle++) {
        vp_summary *summary = vp_summarise(self->profile, (vp_summary_options){true, omit_idle});
        assert_int_equal(summary->findings.count, 2);
        assert_holds(summary->findings.items[0].text,
                     "wall time of all threads goes to job (app.py:9).");
        assert_string_equal(summary->findings.items[1].id, "workers");
        vp_summary_free(summary);
    }
}

static void a_thread_that_only_collects_results_loses_nothing_to_the_gil(void **state) {
    fixture *self = *state;
    build_sample(self->profile, 1, JOIN, VP_STATE_LOCK, 750);
    build_sample(self->profile, 1, JOIN, VP_STATE_GIL, 250);
    vp_id worker = build_thread(self->profile, 1, "worker");
    build_sample(self->profile, worker, THREAD "job app.py:8", VP_STATE_GIL, 90);
    run_for(self, worker, THREAD "job app.py:9", 910);
    assert_first_finding(self, "100% of the CPU time goes to job (app.py:9).");
    assert_no_finding_holds(self, "GIL");
}

static void a_sample_is_known_as_idle_after_the_threads_are_sorted(void **state) {
    fixture *self = *state;
    build_sample(self->profile, build_thread(self->profile, 1, "spare"), POOL, VP_STATE_LOCK, 1000);
    run_for(self, build_thread(self->profile, 1, "busy"), POOL ";job app.py:9", 1000);
    assert_true(vp_is_idle(summarise(self, false), &self->profile->samples.items[0]));
}

static void a_caller_is_not_taken_for_that_of_the_last_callee(void **state) {
    fixture *self = *state;
    run_for(self, 1,
            "main app.py:2;load app.py:7;scan _json.cpython-313-x86_64-linux-gnu.so;hook "
            "/site-packages/hooks.py:1",
            1000);
    assert_holds(summarise(self, false)->findings.items[0].text,
                 "The function load is called from main (app.py:2).");
    run_for(self, 1, "main app.py:2;load app.py:8;scan _json.cpython-313-x86_64-linux-gnu.so",
            2000);
    assert_holds(summarise(self, false)->findings.items[0].text, "most of it in scan (_json).");
}

static void a_call_that_blocks_a_loop_is_one_finding(void **state) {
    fixture *self = *state;
    vp_id stalled =
        vp_profile_with_label(self->profile, 0, (vp_label){VP_LABEL_LOOP_BLOCKED, "1000ms"});
    build_sample(self->profile, 1, "[task other];other app.py:3", VP_STATE_AWAITING, 1)->tasks = 1;
    build_sample(self->profile, 1, "[task view];view app.py:9;nanosleep libc.so", VP_STATE_BLOCKED,
                 990)
        ->labels = stalled;
    assert_int_equal(summarise(self, false)->findings.count, 1);
    assert_string_equal(self->summary->findings.items[0].id, "loop_blocked");
}

static void a_wait_for_workers_is_one_finding(void **state) {
    fixture *self = *state;
    build_sample(self->profile, 1, JOIN, VP_STATE_LOCK, 1000);
    vp_id worker = build_thread(self->profile, 1, "worker");
    run_for(self, worker, THREAD "job app.py:9", 700);
    build_sample(self->profile, worker, THREAD "job app.py:9", VP_STATE_GIL, 300);
    assert_holds(summarise(self, false)->findings.items[2].text, "waiting for its own workers");
    assert_no_finding_holds(self, "waiting for another thread");
}

static void a_library_that_calls_back_is_told_from_its_callback(void **state) {
#define SOLVE "main app.py:2;solve /site-packages/ode.py:1"
    fixture *self = *state;
    run_for(self, 1, SOLVE ";step /site-packages/ode.py:9;slope app.py:5", 200);
    run_for(self, 1, SOLVE ";step /site-packages/ode.py:9;dot libblas.so", 150);
    run_for(self, 1, SOLVE ";exp libm.so", 325);
    run_for(self, 1, SOLVE ";log libm.so", 325);
    assert_first_finding(self, "100% of the CPU time goes to main (app.py:2), in solve (ode.py:1), "
                               "including its calls of slope (app.py:1).");
    assert_holds(vp_buffer_text(&self->text), "Hot path  main › solve ›");
}

static void a_share_of_the_wall_view_says_that_idle_time_is_left_out(void **state) {
    fixture *self = *state;
    run_for(self, 1, "main app.py:2", 300);
    build_sample(self->profile, 1, "main app.py:3;accept libc.so", VP_STATE_BLOCKED, 700);
    assert_holds(summarise(self, true)->findings.items[0].text,
                 "100% of the wall time outside idle waits goes to main (app.py:2)");
}

static void a_first_thread_that_only_joins_is_idle(void **state) {
    fixture *self = *state;
    build_sample(self->profile, 1, "main java;futex_wait libc.so", VP_STATE_LOCK, 1000);
    vp_id real = build_thread(self->profile, 1, "java");
    run_for(self, real, "JavaMain libjvm.so;" VP_GENERATED_CODE, 300);
    build_sample(self->profile, real, "JavaMain libjvm.so;read libc.so", VP_STATE_BLOCKED, 700);
    assert_string_equal(summarise(self, false)->findings.items[0].id, "unnamed_code");
    assert_no_finding_holds(self, "futex_wait");
    assert_no_finding_holds(self, "itself");
}

static void a_native_helper_that_was_seen_first_is_not_the_main_thread(void **state) {
    fixture *self = *state;
    self->profile->threads.items[1] = (vp_thread){1, 51, "ZMQbg/IO/0"};
    build_sample(self->profile, 1, "loop libzmq.so;epoll_wait libc.so", VP_STATE_BLOCKED, 1000);
    vp_id cell = build_thread(self->profile, 1, "MainThread");
    run_for(self, cell, "main app.py:2", 1000);
    for (uint64_t tid = 49; tid <= 50; tid++) {
        self->profile->threads.items[cell].tid = tid;
        assert_int_equal(summarise(self, false)->idle_ns, VP_SECOND);
        assert_no_finding_holds(self, "ZMQbg");
    }
}

#define SORT                                                                                       \
    "main app.py:4;DataFrame.sort /site-packages/pl/frame.py:1;Frame.collect "                     \
    "/site-packages/pl.so;"

static void a_pools_plumbing_is_not_what_takes_the_time(void **state) {
    fixture *self = *state;
    run_for(self, 1, "_install <frozen importlib._bootstrap>:1568", 50);
    build_sample(self->profile, 1, SORT "syscall libc.so", VP_STATE_LOCK, 950);
    vp_id worker = build_thread(self->profile, 1, "pool-0");
#define WORKER SORT "[worker thread];<rayon_core::WorkerThread>::wait_until_cold pl.so;"
    run_for(self, worker, WORKER "merge pl.so", 475);
    run_for(self, worker, WORKER "gather pl.so", 475);
    assert_first_finding(self, "95% of the CPU time goes to main (app.py:4), most of it in "
                               "DataFrame.sort (pl/frame.py:1). 100% of that is native code.");
    assert_int_equal(self->summary->own_lines.items[1].frame, 0);

    vp_error error;
    vp_profile *whole = self->profile;
    self->profile = vp_profile_filter(whole, &(vp_rule){VP_RULE_THREAD, "MainThread"}, 1, &error);
    assert_holds(summarise(self, true)->findings.items[0].text, "waiting for another thread");
    assert_no_finding_holds(self, "a lock");
    vp_profile_free(whole);
}

static void a_parent_that_polls_waits_for_workers_that_overlap_its_own_work(void **state) {
    fixture *self = *state;
    run_for(self, 1, "main app.py:2", 300);
    build_sample(self->profile, 1, "main app.py:3;poll /site-packages/pool.py:2;nanosleep libc.so",
                 VP_STATE_BLOCKED, 700);
    vp_id worker = build_main_thread(self, 51, "python -c");
    build_sample(self->profile, worker, POOL, VP_STATE_BLOCKED, 100);
    run_for(self, worker, POOL ";job app.py:9", 900);
    summarise(self, false);
    assert_holds(vp_buffer_text(&self->text), "for which the parent waits in main");
    assert_no_finding_holds(self, "blocked");
}

static void awaiting_is_a_finding_unless_workers_run_meanwhile(void **state) {
    fixture *self = *state;
    run_for(self, 1, "main app.py:2", 600);
    build_sample(self->profile, 1, "main app.py:3;_run_once " LIB "asyncio/base_events.py:1",
                 VP_STATE_BLOCKED, 400);
    vp_sample *task =
        build_sample(self->profile, 1, "[task a];ask app.py:7", VP_STATE_AWAITING, 400);
    task->time_ns -= task->weight_ns;
    assert_holds(summarise(self, false)->findings.items[1].text,
                 "idle for 40% of the run. Its tasks spent 100% of their waiting (400 ms) in ask");
    run_for(self, build_main_thread(self, 51, "python -c"), "job app.py:9", 1000);
    summarise(self, false);
    assert_no_finding_holds(self, "idle");
}

static void a_sleep_beside_unrelated_work_is_no_wait_for_it(void **state) {
    fixture *self = *state;
    run_for(self, 1, "main app.py:2", 100);
    build_sample(self->profile, 1, "main app.py:3;recv libc.so", VP_STATE_BLOCKED, 900);
    run_for(self, build_thread(self->profile, 1, ""), THREAD "index app.py:9", 1000);
    summarise(self, false);
    assert_holds(vp_buffer_text(&self->text), "90% of its time blocked in main (app.py:3)");
    assert_no_finding_holds(self, "workers");
}

static void a_launcher_is_neither_the_program_nor_its_parent(void **state) {
    fixture *self = *state;
    build_sample(self->profile, 1, "main uv;futex libc.so", VP_STATE_LOCK, 1000);
    run_for(self, build_main_thread(self, 51, "python job.py"), "spin job.py:2", 1000);
    assert_first_finding(self, "100% of the CPU time goes to spin (job.py:2).");
    assert_int_equal(self->summary->findings.count, 1);
    assert_int_equal(self->summary->idle_ns, VP_SECOND);
}

static void a_servers_work_comes_before_its_idleness(void **state) {
    fixture *self = *state;
    for (int i = 0; i < 10; i++) {
        build_sample(self->profile, 1,
                     "main app.py:3;loop /site-packages/s.py:2;epoll_wait libc.so",
                     VP_STATE_BLOCKED, 95);
        run_for(self, 1, "main app.py:3;loop /site-packages/s.py:4;view app.py:9", 5);
    }
    assert_first_finding(self, "100% of the CPU time goes to view (app.py:9). It is called from "
                               "main (app.py:3).");
    assert_no_finding_holds(self, "blocked");
}

static void noise_makes_no_finding_and_no_digits(void **state) {
    fixture *self = *state;
    static const char *const lines[] = {"a app.py:1", "b app.py:2", "a app.py:1", "c app.py:3",
                                        "d app.py:4", "e app.py:5", "f app.py:6", "g app.py:7",
                                        "h app.py:8", "i app.py:9", "j app.py:10"};
    for (size_t i = 0; i < VP_COUNT(lines); i++)
        build_sample(self->profile, 1, lines[i], VP_STATE_RUNNING, 87);
    self->profile->statuses.items[1].os_cpu_ns += 300 * VP_MILLISECOND;
    assert_int_equal(summarise(self, false)->findings.count, 0);
    assert_holds(vp_buffer_text(&self->text), " 18%  25%  200 ms  app.py:1 ");
    assert_holds(vp_buffer_text(&self->text), "300 ms             [not sampled]\n");
}

static void children_and_their_deaths_are_named(void **state) {
    fixture *self = *state;
    run_for(self, 1, "main app.py:2", 100);
    for (uint32_t pid = 51; pid <= 53; pid++)
        run_for(self,
                build_thread(self->profile, build_process(self->profile, pid, "worker", 400), ""),
                "work app.py:8", 300);
    self->profile->statuses.items[3].ending = VP_ENDING_KILLED;
    self->profile->statuses.items[3].code = 9;
    assert_first_finding(self,
                         "Child process 52 (worker) was killed by SIGKILL after about 400 ms, "
                         "having used 30% of the CPU time.");
    assert_holds(self->summary->findings.items[2].text,
                 "90% of the CPU time is spent in 3 child processes");
    assert_false(self->summary->trust.complete);
    assert_holds(self->summary->trust.text, "incomplete: process 52 was killed by SIGKILL");
}

static void memory_growth_is_blamed_on_no_code(void **state) {
    fixture *self = *state;
    run_for(self, 1, "load app.py:2", 400);
    run_for(self, 1, "crunch app.py:9", 600);
    for (uint64_t step = 0; step <= 5; step++)
        assert_true(
            vp_array_push(&self->profile->memory,
                          (vp_memory_use){1, TEST_START_NS + step * 200 * VP_MILLISECOND,
                                          (step < 5 ? 20 + 150 * VP_MIN(step, 2) : 90) << 20}));
    summarise(self, false);
    assert_holds(
        vp_buffer_text(&self->text),
        "rose from 20 MiB to 320 MiB, and ended at 90 MiB; record with --heap to see why\n");
    assert_holds(vp_buffer_text(&self->text),
                 "Memory grew from 20 MiB to 320 MiB, and ended at 90 MiB. Record with --heap");
}

static void trust_tells_what_went_wrong(void **state) {
    fixture *self = *state;
    run_for(self, 1, "main app.py:2", 900);
    self->profile->processes.items[1].asked_period_ns = VP_MICROSECOND;
    vp_status *status = &self->profile->statuses.items[1];
    status->os_cpu_ns = VP_SECOND;
    status->lost[VP_LOST_OVERFLOW] = 7;
    status->truncated = 2;
    assert_true(vp_array_push(&self->profile->notes, (vp_note){1, VP_NOTE_CAVEAT, "Beware."}));
    assert_string_equal(
        summarise(self, false)->trust.text,
        "900 samples at 1000 Hz (perf clock), covering 90% of the CPU time that the OS charged. "
        "The period was raised from 0.001 ms to 1 ms, the shortest that the clock could serve. "
        "Lost: 7 to a full buffer. The middle of 2 stacks was cut out, for being too deep. "
        "Beware.");
    assert_true(self->summary->trust.complete);
}

static void coverage_is_never_more_than_all_nor_a_share_of_nothing(void **state) {
    fixture *self = *state;
    vp_status *status = &self->profile->statuses.items[1];
    status->os_cpu_ns = 400 * VP_MICROSECOND;
    assert_string_equal(
        summarise(self, false)->trust.text,
        "0 samples (perf clock), as the program used hardly any CPU time; none lost.");
    run_for(self, 1, "main app.py:2", 909);
    status->os_cpu_ns = 900 * VP_MILLISECOND;
    assert_holds(summarise(self, false)->trust.text, "covering 100% of the CPU time");
    status->os_cpu_ns = 606 * VP_MILLISECOND;
    assert_holds(summarise(self, false)->trust.text, "add up to 50% more than the 606 ms of CPU");
}

static void save(const char *path, const char *text) {
    FILE *file = fopen(path, "wb");
    assert_true(file && fputs(text, file) >= 0);
    if (file)
        fclose(file);
}

static void source_is_shown_as_saved_and_only_while_unchanged(void **state) {
    static const char *const variants[] = {"#\n\n  café()\n",
                                           "\xef\xbb\xbf#\r\n\r\n\tcafé() \r\n",
                                           "#\r\rcafé()",
                                           "#!/bin/python\n# -*- coding: latin-1 -*-\ncaf\xe9()\n",
                                           "# coding=cp1252\r\n\r\ncaf\xe9()",
                                           "# vim: set fileencoding=iso8859_15 :\n\ncaf\xe9()",
                                           "# coding: utf-8\n\ncafé()"};
    fixture *self = *state;
    char path[] = "/tmp/vmprof-source-XXXXXX";
    close(mkstemp(path));
    for (size_t i = 0; i < VP_COUNT(variants); i++) {
        save(path, variants[i]);
        vp_function function = {VP_KIND_PYTHON, "f", path, 1, 0, vp_source_hash(path)};
        vp_id frame = vp_profile_add_frame(
            self->profile, (vp_frame){vp_profile_add_function(self->profile, function), 3});
        assert_string_equal(vp_source_line(summarise(self, false), frame), "café()");
        save(path, "#\n\nchanged()\n");
        assert_string_equal(vp_source_line(summarise(self, false), frame), "");
    }
    unlink(path);
    assert_int_equal(vp_source_hash("/dev/zero"), 0);
}

static void names_stay_text(void **state) {
    vp_buffer *text = &((fixture *)*state)->text;
    vp_add_printable(text, " \033[\n\xc2\x9b\xed\xa0\x80é ");
    assert_int_equal(vp_add_fitted(text, "函数函数", 6, false), 5);
    assert_int_equal(vp_add_fitted(text, "folder/app.py", 7, true), 7);
    assert_string_equal(vp_buffer_text(text), " \\x1b[\\n\\x9b\\xed\\xa0\\x80é 函数……app.py");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(recursion_counts_once_towards_a_total),
        TEST(native_time_is_charged_to_the_users_line),
        TEST(a_light_call_is_not_blamed_for_being_deep),
        TEST(a_wait_is_self_time_of_the_function_that_waited),
        TEST(a_gil_hog_is_named),
        TEST(a_long_convoy_is_not_taken_for_an_idle_pool),
        TEST(idle_workers_do_not_drown_the_answer),
        TEST(threads_that_sit_in_io_are_the_answer_when_nothing_runs),
        TEST(helpers_are_idle_while_the_program_waits_for_something_else),
        TEST(of_two_sleepers_the_one_that_the_program_waits_for_is_named),
        TEST(a_wait_while_workers_run_is_a_wait_for_them),
        TEST(a_join_is_no_hot_code_in_the_wall_view),
        TEST(a_thread_that_only_collects_results_loses_nothing_to_the_gil),
        TEST(a_sample_is_known_as_idle_after_the_threads_are_sorted),
        TEST(a_caller_is_not_taken_for_that_of_the_last_callee),
        TEST(a_call_that_blocks_a_loop_is_one_finding),
        TEST(a_wait_for_workers_is_one_finding),
        TEST(a_library_that_calls_back_is_told_from_its_callback),
        TEST(a_share_of_the_wall_view_says_that_idle_time_is_left_out),
        TEST(a_first_thread_that_only_joins_is_idle),
        TEST(a_native_helper_that_was_seen_first_is_not_the_main_thread),
        TEST(a_pools_plumbing_is_not_what_takes_the_time),
        TEST(a_parent_that_polls_waits_for_workers_that_overlap_its_own_work),
        TEST(awaiting_is_a_finding_unless_workers_run_meanwhile),
        TEST(a_sleep_beside_unrelated_work_is_no_wait_for_it),
        TEST(a_launcher_is_neither_the_program_nor_its_parent),
        TEST(a_servers_work_comes_before_its_idleness),
        TEST(noise_makes_no_finding_and_no_digits),
        TEST(children_and_their_deaths_are_named),
        TEST(memory_growth_is_blamed_on_no_code),
        TEST(trust_tells_what_went_wrong),
        TEST(coverage_is_never_more_than_all_nor_a_share_of_nothing),
        TEST(source_is_shown_as_saved_and_only_while_unchanged),
        TEST(names_stay_text),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
