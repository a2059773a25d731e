// The outputs of the IPU's model beside the CPU's.

#include "engine/precision/compare_values.h"
#include "engine/targets/ipu/ipu_backend.h"
#include "ui/document/document.h"
#include "ui/features/ipu/pages.h"
#include "ui/features/ipu/tables.h"
#include "ui/kit/controls.h"
#include "ui/kit/layouts.h"

namespace tensorloom::ui {
namespace {

class OutputsPage : public QWidget {
public:
    explicit OutputsPage(Estimator& estimator)
        : m_document(estimator.document()), m_summary(makeParagraph("Comparison summary", "muted")),
          m_list(makeIpuTable(estimator, "Outputs compared", {"Output", "Largest difference", "Largest value", "Ratio"},
                              "Runs the model on the CPU and by the IPU's plan, on the loaded inputs or on random "
                              "ones. Both runs happen on this machine.")) {
        m_summary->setIndent(7);
        QPushButton* run =
            makeButton("Compare with CPU", "Run the model on both devices", [this] { compare(); }, "primary");
        setLayout(columnLayout({{m_list, 1}, rowLayout({{m_summary, 1}, run})}, {.margins = {9, 0, 10, 6}}));
        m_document.track(m_worker, "Comparing");
        connect(&m_document, &Document::modelChanged, &m_worker, [this] { forget(); });
    }

private:
    void forget() {
        m_worker.cancel();
        m_list->clear();
        m_summary->clear();
    }

    void compare() {
        forget();
        m_worker.start(
            [this, model = m_document.snapshot(), loaded = m_document.runner().loadedInputs()](const Job& job) {
                job.deliver([this, found = compareWithCpu(model, ipuBackend(), loaded, {.stop = job.stop()})] {
                    if (found)
                        list(*found);
                    else
                        m_summary->setText(qs(found.error().text()));
                });
            });
    }

    void list(const std::vector<ValueDifference>& differences) {
        const Model& model = m_document.model();
        double worst = 0;
        for (const ValueDifference& difference : differences) {
            const Tensor& output = model[difference.tensors.before];
            const double ratio = !difference.mismatch.empty() ? std::numeric_limits<double>::infinity()
                                 : difference.largest > 0     ? difference.largest / difference.scale
                                                              : 0;
            worst = std::max(worst, ratio);
            addIpuRow(m_list->invisibleRootItem(),
                      {output.name,
                       difference.mismatch.empty() ? text("{:.3g}", difference.largest) : difference.mismatch,
                       text("{:.3g}", difference.scale), text("{:.2g}", ratio)},
                      output.producer.op);
        }
        m_summary->setText(qs((worst == 0 ? "The outputs are equal."
                                          : text("They differ by up to {:.2g} of an output's largest value.", worst)) +
                              " A real IPU may round otherwise."));
    }

    Document& m_document;
    QLabel* m_summary;
    QTreeWidget* m_list;
    Worker m_worker;
};

} // namespace

QWidget* makeOutputsPage(Estimator& estimator) {
    return new OutputsPage(estimator);
}

} // namespace tensorloom::ui
