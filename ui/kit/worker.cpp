// All that passes between threads goes through standard locks, which the thread sanitizer can follow. It cannot follow
// those inside Qt.

#include "ui/kit/worker.h"

#include "engine/base/platform.h"

#include <QCoreApplication>
#include <QThread>

#include <condition_variable>
#include <thread>
#include <utility>

namespace tensorloom::ui {

// Runs tasks in order. The destructor waits for all of them.
class SerialThread {
public:
    SerialThread() : m_thread([this](const std::stop_token& stop) { serve(stop); }) {}

    void add(std::function<void()> task) {
        const std::scoped_lock lock(m_mutex);
        m_tasks.push_back(std::move(task));
        m_added.notify_one();
    }

private:
    void serve(const std::stop_token& stop) {
        while (const std::function<void()> task = next(stop))
            task();
    }

    std::function<void()> next(const std::stop_token& stop) {
        std::unique_lock lock(m_mutex);
        if (!m_added.wait(lock, stop, [this] { return !m_tasks.empty(); }))
            return {};
        std::function<void()> task = std::move(m_tasks.front());
        m_tasks.pop_front();
        return task;
    }

    std::mutex m_mutex;
    std::condition_variable_any m_added;
    std::deque<std::function<void()>> m_tasks;
    std::jthread m_thread;
};

void Job::deliver(std::function<void()> use) const {
    {
        const std::scoped_lock lock(m_worker.m_mutex);
        m_worker.m_deliveries.emplace_back([stop = m_stop, use = std::move(use)] {
            if (!stop.stop_requested())
                use();
        });
    }
    emit m_worker.delivered();
}

Worker::Worker(Priority priority) : m_priority(priority) {
    connect(this, &Worker::delivered, this, &Worker::takeDelivery, Qt::QueuedConnection);
}

Worker::~Worker() {
    cancelAndWait();
}

void Worker::takeDelivery() {
    std::unique_lock lock(m_mutex);
    const std::function<void()> use = std::move(m_deliveries.front());
    m_deliveries.pop_front();
    lock.unlock();
    use();
}

void Worker::start(std::function<void(const Job&)> work) {
    if (!m_thread) {
        m_thread = std::make_unique<SerialThread>();
        if (m_priority == Priority::Low)
            m_thread->add(lowerThreadPriority);
    }
    ++m_pending;
    m_thread->add([this, work = std::move(work), job = Job(*this, m_stop.get_token())] {
        try {
            if (!job.isCancelled())
                work(job);
        } catch (const std::exception& error) {
            job.deliver([this, message = std::string(error.what())] { emit failed(QString::fromStdString(message)); });
        }
        job.deliver([this] {
            --m_pending;
            emit busyChanged();
        });
    });
    emit busyChanged();
}

void Worker::cancel() {
    std::exchange(m_stop, {}).request_stop();
    if (std::exchange(m_pending, 0) > 0)
        emit busyChanged();
}

void Worker::cancelAndWait() {
    std::exchange(m_stop, {}).request_stop();
    m_thread.reset();
    m_pending = 0;
}

void destroyAside(std::function<void()> destroy) {
    if (!QThread::isMainThread() || !QCoreApplication::instance() || QCoreApplication::closingDown())
        return destroy();
    static std::unique_ptr<SerialThread> destroyer;
    if (!destroyer) {
        destroyer = std::make_unique<SerialThread>();
        destroyer->add(lowerThreadPriority);
        qAddPostRoutine([] { destroyer.reset(); });
    }
    destroyer->add(std::move(destroy));
}

} // namespace tensorloom::ui
