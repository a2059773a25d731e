#include "ui/document/runner.h"

#include "engine/onnx/value_file.h"
#include "engine/precision/rounding.h"
#include "engine/runtime/inputs.h"
#include "engine/targets/backends.h"
#include "engine/targets/cpu/cpu_backend.h"

#include <QElapsedTimer>
#include <QFileInfo>

#include <utility>

namespace tensorloom::ui {

Runner::Runner() : m_backend(&allBackends().front()) {
    connect(&m_worker, &Worker::busyChanged, this, &Runner::busyChanged);
    connect(&m_worker, &Worker::failed, this,
            [this](const QString& message) { emit failed({.message = message.toStdString()}); });
}

void Runner::setBackend(const BackendEntry& backend) {
    m_backend = &backend;
    emit backendChanged();
}

void Runner::run(const Snapshot& model, bool measuresMemory) {
    std::vector<TensorId> wanted;
    for (const Declaration& output : model->main().outputs)
        wanted.push_back(output.tensor);
    if (wanted.empty()) {
        emit failed({.message = "There is nothing to compute. Add an Output and wire a result to it."});
        return;
    }
    if (const Tensor* tensor = model->tensors.find(m_previewed); tensor && tensor->graph == model->mainGraph &&
                                                                 tensor->producer.op &&
                                                                 !std::ranges::contains(wanted, m_previewed))
        wanted.push_back(m_previewed);
    start(model, wanted, measuresMemory ? Purpose::MeasureMemory : Purpose::Run);
}

void Runner::preview(const Snapshot& model, TensorId tensor) {
    if (!model->tensors.find(tensor) || ((*model)[tensor].graph != model->mainGraph && !(*model)[tensor].data)) {
        emit failed({.message = "Only weights, and tensors of the main graph, have a value to show."});
        return;
    }
    m_previewed = tensor;
    start(model, {tensor}, Purpose::Preview);
}

void Runner::start(const Snapshot& model, const std::vector<TensorId>& wanted, Purpose purpose) {
    const bool isPlanned = m_schedule && m_schedule->model == model && m_schedule->plan;
    const auto plan = isPlanned ? std::shared_ptr<const Plan>(m_schedule, &*m_schedule->plan) : nullptr;
    m_worker.start([this, model, plan, wanted, purpose, loaded = m_loaded,
                    backend = m_backend->backend](const Job& job) {
        const bool isPreview = purpose == Purpose::Preview;
        Result<RunOutcome> outcome = attempt([&] {
            const Stored& weights = (*model)[wanted[0]].data;
            return isPreview && weights ? RunOutcome{.model = model, .outputs = {{wanted[0], orFail(weights->load())}}}
                                        : execute(*backend, model, plan, loaded, wanted, purpose, job);
        });
        if (!outcome)
            return report(job, outcome.error());
        outcome->isPreview = isPreview;
        job.deliver([this, shared = std::make_shared<const RunOutcome>(std::move(*outcome))] {
            m_outcome = shared;
            emit finished();
        });
    });
}

RunOutcome Runner::execute(const Backend& backend, const Snapshot& model, const std::shared_ptr<const Plan>& plan,
                           const Values& loaded, const std::vector<TensorId>& wanted, Purpose purpose, const Job& job) {
    constexpr int kReports = 100;
    Values given = loaded;
    std::erase_if(
        given, [&](const auto& entry) { return !model->tensors.find(entry.first) || !(*model)[entry.first].isInput; });
    RunOutcome outcome{model, orFail(withRandomInputs(*model, given))};
    std::unique_ptr<Session> former; // its successor takes over the weights that it has packed
    if (m_sessionModel != model || m_sessionPlan != plan || m_sessionBackend != &backend)
        former = std::exchange(m_session, plan ? std::make_unique<Session>(model, backend, plan)
                                               : std::make_unique<Session>(model, backend));
    m_sessionModel = model;
    m_sessionPlan = plan;
    m_sessionBackend = &backend;
    const auto onStep = [&](int step, int steps) {
        if (step % (steps / kReports + 1) == 0)
            job.deliver([this, step, steps] { emit progressed(step, steps); });
    };
    const RunRequest request{outcome.inputs, wanted};
    RunControl control{.stop = job.stop(), .onStep = onStep};
    if (purpose == Purpose::MeasureMemory)
        control.onMemory = [&measured = outcome.measuredBytes](int step, int64_t bytes) {
            measured.resize(std::max<size_t>(measured.size(), step + 1), -1);
            measured[step] = std::max(measured[step], bytes);
        };
    QElapsedTimer timer;
    timer.start();
    const RunResult result = orFail(m_session->run(request, control));
    outcome.seconds = static_cast<double>(timer.nsecsElapsed()) * 1e-9;
    if (&backend == &bfloat16Backend() && purpose != Purpose::MeasureMemory)
        outcome.roundingError = orFail(errorOfBFloat16(result, request, {.stop = job.stop()}));
    outcome.plan = std::make_shared<const Plan>(result.program().plan);
    for (const TensorId tensor : wanted)
        outcome.outputs[tensor] = orFail(result.value(tensor));
    return outcome;
}

void Runner::loadInput(const Snapshot& model, TensorId input, const QString& path) {
    m_worker.start([this, model, input, path](const Job& job) {
        const auto declared = std::ranges::find(model->main().inputs, input, &Declaration::tensor);
        if (declared == model->main().inputs.end())
            return report(job, {.message = "That input is no longer in the graph."});
        const Result<Value> value = readValue(path.toStdString(), declared->type);
        if (!value)
            return report(job, value.error());
        if (const Result<Bindings> fits = bindSymbols(*model, {{input, *value}}); !fits)
            return report(job, {.message = fits.error().text(), .subject = QFileInfo(path).fileName().toStdString()});
        job.deliver([this, input, loaded = *value] { setInput(input, loaded); });
    });
}

const Array* Runner::pictureOf(const Value& value) const {
    for (const auto& [input, picture] : m_pictures)
        if (value.kind() == Value::Kind::Tensor && m_loaded.at(input).array().bytes() == value.array().bytes())
            return &picture;
    return nullptr;
}

void Runner::setInput(TensorId input, Value value, std::optional<Array> picture) {
    m_pictures.erase(input);
    if (picture)
        m_pictures[input] = *picture;
    m_loaded[input] = std::move(value);
    emit inputsChanged();
}

void Runner::forgetInput(TensorId input) {
    m_loaded.erase(input);
    m_pictures.erase(input);
    emit inputsChanged();
}

void Runner::saveValue(const Value& value, const std::string& name, const QString& path) {
    m_worker.start([this, value, name, path](const Job& job) {
        if (const Result<void> written = writeValue(path.toStdString(), value, name); !written)
            report(job, written.error());
    });
}

void Runner::report(const Job& job, const Diagnostic& problem) {
    job.deliver([this, problem] { emit failed(problem); });
}

} // namespace tensorloom::ui
