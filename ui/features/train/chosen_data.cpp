#include "ui/features/train/chosen_data.h"

#include "engine/autodiff/gradients.h"
#include "engine/edits/data_fitting.h"
#include "engine/training/setup_edits.h"
#include "ui/document/document.h"
#include "ui/document/picture_input.h"

namespace tensorloom::ui {
namespace {

bool readsAlike(const DataSource& a, const DataSource& b) {
    return a.name == b.name && a.targets == b.targets && a.tokens == b.tokens && a.side == b.side;
}

} // namespace

Snapshot modelToTrain(const Snapshot& model) {
    return trainingSetupOf(*model).start == TrainingSetup::Start::Afresh ? startAfresh(model) : model;
}

ChosenData::ChosenData(Document& document) : m_document(document) {
    connect(&m_worker, &Worker::busyChanged, this, &ChosenData::changed);
    document.track(m_worker, "Reading the data");
}

std::shared_ptr<const DataSet> ChosenData::data() const {
    return readsAlike(m_source, trainingSetupOf(m_document.model()).data) ? m_data : nullptr;
}

void ChosenData::read(const DataSource& source,
                      const std::function<void(const Result<std::shared_ptr<const DataSet>>&)>& use) {
    if (m_data && readsAlike(source, m_source))
        return use(m_data);
    m_worker.start([this, source, use, model = m_document.snapshot(),
                    options = dataOptionsFor(m_document.dataFolder())](const Job& job) mutable {
        options.model = model.get();
        options.stop = job.stop();
        job.deliver([this, source, use, data = loadData(source, options).transform(shareLarge<DataSet>)] {
            if (data) {
                m_source = source;
                m_data = *data;
            }
            use(data);
        });
    });
}

void ChosenData::fetch(const std::function<void(const Result<std::shared_ptr<const DataSet>>&)>& use) {
    read(trainingSetupOf(m_document.model()).data, use);
}

void ChosenData::choose(const std::string& name) {
    const Model& model = m_document.model();
    const bool isOwn = std::ranges::all_of(
        parametersOf(model), [&](TensorId weights) { return annotationsOf(model[weights]).initialiser.has_value(); });
    m_data.reset();
    change({.name = name, .prepares = isOwn && !isBuiltInData(name) ? std::optional(true) : std::nullopt});
}

void ChosenData::change(const DataSource& source) {
    m_document.stopOngoing();
    read(source, [this, source](const Result<std::shared_ptr<const DataSet>>& data) {
        if (!data)
            return m_document.refuse(data.error());
        m_worker.start([this, source, data = *data, model = m_document.snapshot()](const Job& job) {
            TrainingSetup setup = trainingSetupOf(*model);
            setup.data = source;
            const Result<DataForm> form =
                attempt([&] { return formOf(*modelToTrain(orFail(setTrainingSetup(model, setup))), *data); });
            job.deliver([this, source, form] {
                if (form)
                    m_document.apply({"use_data", source, *form});
                else
                    m_document.refuse(form.error());
                emit changed();
            });
        });
    });
}

} // namespace tensorloom::ui
