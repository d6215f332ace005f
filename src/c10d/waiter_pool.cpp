#include "c10d/waiter_pool.hpp"

#include <pthread.h>

#include <utility>

namespace plait::pytorch {

WaiterPool::~WaiterPool() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  changed_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void WaiterPool::run(std::function<void()> task) {
  {
    const std::scoped_lock lock(mutex_);
    if (busy_ + tasks_.size() == threads_.size()) threads_.emplace_back([this] { serve(); });
    tasks_.push_back(std::move(task));
  }
  changed_.notify_one();
}

void WaiterPool::serve() {
  pthread_setname_np(pthread_self(), "plait-engine");
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this] { return stopping_ || !tasks_.empty(); });
    if (tasks_.empty()) return;
    const std::function<void()> task = std::move(tasks_.front());
    tasks_.pop_front();
    ++busy_;
    lock.unlock();
    task();
    lock.lock();
    --busy_;
  }
}

}  // namespace plait::pytorch
