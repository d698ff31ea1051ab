#include "threads.h"

#include <unistd.h>

#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <vector>

#include "buffer.h"

namespace transduce {
namespace {

// Waits are mostly under a microsecond, so spin; but let a thread that needs this core have it.
template <class Condition>
void spin_until(Condition done) {
    for (int spins = 0; !done(); ++spins) {
        if (spins > 200) std::this_thread::yield();
#if defined(__x86_64__)
        __builtin_ia32_pause();
#elif defined(__aarch64__)
        asm volatile("yield");
#endif
    }
}

}  // namespace

void Barrier::wait(int threads) {
    const unsigned round = round_.load(std::memory_order_acquire);
    if (arrived_.fetch_add(1, std::memory_order_acq_rel) == threads - 1) {
        arrived_.store(0, std::memory_order_relaxed);
        round_.store(round + 1, std::memory_order_release);
    } else {
        spin_until([&] { return round_.load(std::memory_order_acquire) != round; });
    }
}

struct Pool::Team {
    explicit Team(int threads) : threads(threads) {}

    ~Team() {
        stopping = true;
        announce();
        for (std::thread& worker : workers) worker.join();
    }

    void hire() {
        while (int(workers.size()) < threads - 1) {
            const int index = int(workers.size()) + 1;
            workers.emplace_back([this, index, seen = order.load()] { serve(index, seen); });
        }
    }

    void announce() {
        {
            std::lock_guard<std::mutex> lock(sleep);
            ++order;
        }
        wake.notify_all();
    }

    void serve(int index, unsigned seen) {
        for (;; ++seen) {
            // Stay awake through the gap between two steps of a search.
            const auto bedtime = std::chrono::steady_clock::now() + std::chrono::milliseconds(1);
            spin_until([&] { return order != seen || std::chrono::steady_clock::now() > bedtime; });
            if (order == seen) {
                std::unique_lock<std::mutex> lock(sleep);
                wake.wait(lock, [&] { return order != seen; });
            }
            if (stopping) return;
            work(index);
        }
    }

    void work(int index) {
        if (together) {
            for (int i = 0; i < count; ++i) {
                (*job)(i, {index, threads, 0, &barrier});
                barrier.wait(threads);
            }
        } else {
            for (int i = index; i < count; i = next++) (*job)(i, {0, 1, index, nullptr});
        }
        barrier.wait(threads);
    }

    const int threads;
    const pid_t process = getpid();
    std::vector<std::thread> workers;
    std::mutex turn, sleep;
    std::condition_variable wake;
    std::atomic<unsigned> order{0};
    std::atomic<bool> stopping{false};
    Barrier barrier;

    const Job* job = nullptr;
    int count = 0;
    bool together = false;
    std::atomic<int> next{0};
};

Pool::Pool(int threads) : threads(threads) {
    require(threads >= 1 && threads <= 1024, "a pool has from 1 to 1024 threads");
    team_ = new Team(threads);
}

Pool::~Pool() {
    if (team_.load()->process == getpid()) delete team_.load();
}

// A forked child has none of its parent's threads, so it abandons their team and starts its own.
Pool::Team& Pool::team() {
    Team* current = team_;
    if (current->process != getpid()) {
        auto fresh = std::make_unique<Team>(threads);
        if (team_.compare_exchange_strong(current, fresh.get())) return *fresh.release();
    }
    return *current;
}

void Pool::run(int count, int crew_size, const Job& job) {
    if (threads == 1 || (count == 1 && crew_size == 1)) {
        for (int i = 0; i < count; ++i) job(i, {0, 1, 0, nullptr});
        return;
    }
    Team& t = team();
    std::lock_guard<std::mutex> lock(t.turn);
    t.hire();
    t.job = &job;
    t.count = count;
    t.together = crew_size > 1;
    t.next = threads;
    t.announce();
    t.work(0);
}

}  // namespace transduce
