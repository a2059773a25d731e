#include "ui/features/train/result_views.h"
#include "ui/features/train/training_run.h"
#include "ui/kit/controls.h"
#include "ui/kit/form.h"
#include "ui/kit/layouts.h"

#include <QLabel>

namespace tensorloom::ui {
namespace {

class RowTrial : public QWidget {
public:
    explicit RowTrial(TrainingRun& run)
        : m_run(run), m_form(new Form), m_verdict(makeParagraph("Prediction", "title")) {
        m_form->setAccessibleName("New row");
        setLayout(rowLayout({{m_form, 1},
                             {columnLayout({makeLabel("The model says", "muted"), m_verdict, BoxItem::spring()},
                                           {.margins = {12, 12, 12, 0}}),
                              1}},
                            {.margins = kNoMargins}));
        connect(&run, &TrainingRun::changed, this, [this] {
            if (m_answered != m_run.progress().evaluation)
                refresh();
        });
        connect(&run, &TrainingRun::predicted, this, [this](const std::vector<float>& predictions) {
            if (m_run.progress().task)
                m_verdict->setText(verdictOn(*m_run.progress().task, predictions));
        });
    }

protected:
    void showEvent(QShowEvent*) override { refresh(); }

private:
    void refresh() {
        constexpr size_t kMostFields = 200;
        const Task* task = m_run.progress().task.get();
        if (!isVisible() || !task || task->inputNames.empty())
            return;
        m_answered = m_run.progress().evaluation;
        std::vector<PreparedColumn> columns = task->columns;
        for (const std::string& name : task->columns.empty() ? task->inputNames : std::vector<std::string>())
            columns.push_back({name});
        Fields fields;
        std::vector<std::string> cells;
        for (const PreparedColumn& column : columns) {
            cells.push_back(m_typed
                                .try_emplace(column.name, column.categories.empty() ? text("{:.4g}", column.fill)
                                                                                    : column.categories.front())
                                .first->second);
            Field field{column.categories.empty() ? Field::Kind::Text : Field::Kind::Choice,
                        qs(column.name),
                        qs(cells.back()),
                        qs(column.name),
                        [this, name = column.name](const std::string& typed) {
                            m_typed[name] = typed;
                            refresh();
                        },
                        "a gap"};
            for (const std::string& category : column.categories)
                field.items << qs(category);
            if (fields.size() < kMostFields)
                fields.push_back(std::move(field));
        }
        m_form->setFields({}, std::move(fields));
        const Result<std::vector<float>> features = attempt([&] { return featuresOf(columns, cells); });
        if (!features)
            return m_verdict->setText(qs(features.error().message));
        Shape shape = *task->inputType.shape();
        shape.insert(shape.begin(), 1);
        m_run.predict(Array::of(shape, *features));
    }

    TrainingRun& m_run;
    Form* m_form;
    QLabel* m_verdict;
    std::map<std::string, std::string> m_typed; // by column
    std::shared_ptr<const Evaluation> m_answered;
};

} // namespace

QString verdictOn(const Task& task, std::vector<float> predictions) {
    constexpr size_t kClassesShown = 3;
    if (task.classNames.empty()) {
        const PreparedColumn units = task.scaledTarget.value_or(PreparedColumn{});
        return qs(text("{}{:.5g}", units.name.empty() ? "" : units.name + " = ",
                       predictions.front() * units.deviation + units.mean));
    }
    if (predictions.size() == 1)
        predictions.insert(predictions.begin(), 1 - predictions.front());
    std::vector<std::pair<float, std::string>> ranked(std::from_range, std::views::zip(predictions, task.classNames));
    std::ranges::stable_sort(ranked, std::greater());
    QStringList lines;
    for (const auto& [probability, name] : ranked | std::views::take(kClassesShown))
        lines << qs(text("{}  ({:.0f}%)", name, 100 * probability));
    return lines.join('\n');
}

QWidget* makeRowTrial(TrainingRun& run) {
    return new RowTrial(run);
}

} // namespace tensorloom::ui
