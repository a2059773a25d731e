#include "ui/panels/panels.h"
#include "ui/panels/timeline.h"
#include "ui/widgets/controls.h"

#include <QComboBox>
#include <QHBoxLayout>
#include <QLabel>
#include <QObject>
#include <QSizePolicy>
#include <QString>
#include <QVBoxLayout>
#include <QWidget>

#include <vector>

namespace tensorloom::ui {
namespace {

QString summaryOf(const Plan& plan, const PreviewSizes& sizes) {
    std::string summary = text("Peak {}", bytesText(plan.peakBytes));
    if (plan.isOptimal())
        summary += ", proved optimal";
    else if (plan.unknownSizes.empty())
        summary += text(", at best {}", bytesText(plan.lowerBoundBytes));
    else
        summary += text(", without {} of unknown size", counted(std::ssize(plan.unknownSizes), "tensor"));
    summary += text("  ·  arena {}", bytesText(plan.arenaBytes));
    std::vector<std::string> values;
    for (const auto& [name, value] : sizes.values)
        values.push_back(text("{} = {}{}", name, value, sizes.assumed.contains(name) ? " (assumed)" : ""));
    return qs(values.empty() ? summary : summary + "  ·  " + joined(values));
}

QString detailsOf(const ScheduleReport& schedule) {
    std::vector<std::string> names;
    for (const TensorId tensor : schedule.plan->unknownSizes)
        names.push_back((*schedule.model)[tensor].name);
    return qs("Counts the results of ops, not inputs or weights. Views and in-place ops share their operand's memory." +
              (names.empty() ? "" : "\nOf unknown size: " + listed(names)));
}

} // namespace

QWidget* makeSchedulePanel(Document& document) {
    auto* panel = new QWidget;
    QLabel* summary = makeLabel({}, "muted");
    summary->setAccessibleName("Schedule summary");
    summary->setSizePolicy(QSizePolicy::Ignored, QSizePolicy::Preferred);
    auto* policy = new QComboBox;
    policy->addItems({"Least memory", "Creation order"});
    nameControl(policy, "Order of execution", "How the order of the ops is chosen");
    auto* header = new QHBoxLayout;
    header->setContentsMargins(16, 2, 16, 0);
    header->addWidget(summary, 1);
    header->addWidget(policy);
    auto* column = new QVBoxLayout(panel);
    column->setContentsMargins(0, 0, 0, 0);
    column->setSpacing(0);
    column->addLayout(header);
    column->addWidget(new Timeline(document), 1);

    QObject::connect(policy, &QComboBox::currentIndexChanged, panel, [&document](int index) {
        document.changePerspective(
            [&](Perspective& next) { next.policy = index == 0 ? Policy::Memory : Policy::Creation; });
    });
    QObject::connect(&document.analysis(), &Analysis::scheduleChanged, panel, [summary, &document] {
        const ScheduleReport& schedule = *document.analysis().schedule();
        const bool hasSteps = schedule.plan && !schedule.plan->order.empty();
        summary->setText(hasSteps ? summaryOf(*schedule.plan, document.analysis().shapes()->sizes) : QString());
        summary->setToolTip(hasSteps ? plainTip(summary->text() + "\n" + detailsOf(schedule)) : QString());
    });
    return panel;
}

} // namespace tensorloom::ui
