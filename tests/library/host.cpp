// A C++ program that uses libsymd: host SCENARIO DEBUG_ID. It prints only when a check fails.
// game.pdb has main at 0x1000 and update at 0x2000.
#include <symd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <map>
#include <memory>
#include <string>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <thread>
#include <unistd.h>
#include <vector>

#define CHECK(condition) check(condition, #condition, __LINE__)

namespace
{

using Client = std::unique_ptr<symd_client, decltype(&symd_client_destroy)>;
using Result = std::unique_ptr<symd_result, decltype(&symd_result_destroy)>;

const char *debug_id;

void check(bool holds, const char *text, int line)
{
    if (!holds) {
        fprintf(stderr, "line %d: %s\n", line, text);
        _exit(1);
    }
}

Client create(const symd_options *options = nullptr)
{
    return {symd_client_create(options, nullptr), symd_client_destroy};
}

Result resolve(const Client &client, const std::vector<uint64_t> &addresses,
               int64_t timeout_ms = 60000)
{
    symd_module module{};
    module.debug_file = "game.pdb";
    module.debug_id = debug_id;
    module.addresses = addresses.data();
    module.address_count = addresses.size();
    return {symd_resolve(client.get(), &module, 1, timeout_ms), symd_result_destroy};
}

symd_status status_of(const Result &result)
{
    return symd_result_symbols(result.get(), 0)->status;
}

void check_names(const Client &client, size_t count = 2)
{
    std::vector<uint64_t> addresses;
    addresses.reserve(count);
    for (size_t i = 0; i < count; i++)
        addresses.push_back(0x1000 * (1 + i % 2) + count % 0x100);
    const Result result = resolve(client, addresses);
    const symd_symbols *symbols = symd_result_symbols(result.get(), 0);
    check(symbols->status == SYMD_FOUND, symbols->detail, __LINE__);
    for (size_t i = 0; i < count; i++) {
        CHECK(strcmp(symbols->answers[i].frame->function, i % 2 ? "update" : "main") == 0);
        CHECK(symbols->answers[i].offset == count % 0x100);
    }
}

// They all find no daemon at first.
void threads()
{
    Client client = create();
    std::vector<std::thread> running(32);
    for (size_t nth = 0; nth < running.size(); nth++) {
        running[nth] = std::thread([&client, nth] {
            for (size_t round = 0; round < 20; round++)
                check_names(client, 1 + nth * 97 + round);
        });
    }
    for (std::thread &thread : running)
        thread.join();
}

// The signal settings, the number of descriptors and whether any memory has been advised.
std::string process_state()
{
    std::string state;
    for (int number = 1; number <= SIGSYS; number++) {
        struct sigaction action = {};
        sigaction(number, nullptr, &action);
        sigset_t blocked;
        pthread_sigmask(SIG_BLOCK, nullptr, &blocked);
        state += std::to_string(reinterpret_cast<uintptr_t>(action.sa_handler));
        state += sigismember(&blocked, number) ? "b" : "u";
    }
    for (const auto &descriptor : std::filesystem::directory_iterator("/proc/self/fd"))
        state += descriptor.path();
    std::ifstream maps("/proc/self/smaps");
    for (std::string line; std::getline(maps, line);) {
        if (line.rfind("VmFlags:", 0) == 0 && line.find(" hg") != std::string::npos)
            state += "huge";
    }
    return state;
}

void leaves_no_trace()
{
    const std::string before = process_state();
    const Result result = resolve(create(), std::vector<uint64_t>(500000, 0x1000));
    CHECK(status_of(result) == SYMD_FOUND);
    CHECK(strcmp(symd_result_symbols(result.get(), 0)->answers->frame->function, "main") == 0);
    CHECK(!symd_result_symbols(result.get(), 1));
    CHECK(process_state() == before);
    CHECK(waitpid(-1, nullptr, WNOHANG) == -1);
}

void ignores_children()
{
    signal(SIGCHLD, SIG_IGN);
    leaves_no_trace();
}

// As a sampling profiler is, with handlers that restart nothing.
void is_interrupted()
{
    struct sigaction action = {};
    action.sa_handler = [](int) {
        const int saved = errno;
        waitpid(-1, nullptr, WNOHANG);
        errno = saved;
    };
    sigaction(SIGCHLD, &action, nullptr);
    sigaction(SIGALRM, &action, nullptr);
    const itimerval timer = {{0, 500}, {0, 500}};
    setitimer(ITIMER_REAL, &timer, nullptr);
    check_names(create(), 100000);
}

void has_no_standard_streams()
{
    for (int fd = 0; fd < 3; fd++)
        close(fd);
    check_names(create());
}

void has_other_options()
{
    struct {
        symd_options known;
        uint64_t added;
    } newer{};
    newer.known.size = sizeof(newer);
    check_names(create(&newer.known));
    newer.added = 1;
    symd_error error{};
    CHECK(!symd_client_create(&newer.known, &error) && strstr(error.message, "newer libsymd"));

    symd_options older{};
    older.server = "ftp://not-read";
    older.size = offsetof(symd_options, server);
    check_names(create(&older));
    for (const size_t size : {size_t{0}, size_t{12}, SIZE_MAX - 7}) {
        older.size = size;
        CHECK(!symd_client_create(&older, &error) && strstr(error.message, "symd_options.size"));
    }
}

// The symbol server says nothing.
void runs_out_of_time()
{
    size_t reports = 0;
    symd_options options{};
    options.size = sizeof(options);
    options.context = &reports;
    options.on_progress = [](void *count, const symd_progress *) {
        ++*static_cast<size_t *>(count);
    };
    CHECK(status_of(resolve(create(&options), {0x1000}, 1500)) == SYMD_PENDING);
    CHECK(reports > 0);
}

// As the limit rises, first the request, then the reply and then the answers are too big.
void runs_out_of_memory()
{
    const Client client = create();
    check_names(client);
    const std::vector<uint64_t> addresses(2000000, 0x1000);
    size_t pages = 0, refusals = 0;
    std::ifstream("/proc/self/statm") >> pages;
    for (const size_t spare : {8, 40, 120, 1000}) {
        const rlimit limit = {pages * getpagesize() + (spare << 20), RLIM_INFINITY};
        setrlimit(RLIMIT_AS, &limit);
        const symd_status status = status_of(resolve(client, addresses));
        CHECK(status == SYMD_OVER_LIMIT || status == SYMD_FOUND);
        refusals += status == SYMD_OVER_LIMIT;
    }
    CHECK(refusals == 3);
}

} // namespace

int main(int argc, char **argv)
{
    const std::map<std::string, void (*)()> scenarios = {
        {"threads", threads},
        {"leaves_no_trace", leaves_no_trace},
        {"ignores_children", ignores_children},
        {"is_interrupted", is_interrupted},
        {"has_no_standard_streams", has_no_standard_streams},
        {"has_other_options", has_other_options},
        {"runs_out_of_time", runs_out_of_time},
        {"runs_out_of_memory", runs_out_of_memory},
    };
    CHECK(argc == 3);
    debug_id = argv[2];
    scenarios.at(argv[1])();
}
