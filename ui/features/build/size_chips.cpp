#include "ui/features/build/panels.h"
#include "ui/kit/controls.h"
#include "ui/kit/layouts.h"

namespace tensorloom::ui {

void addSizeChips(DocumentView& view) {
    constexpr int kNarrowestCanvas = 600;
    Canvas& canvas = view.canvas();
    QPushButton* sizes = makeButton(
        "Sizes", "The values that numbers on wires are for. Click to change or rename them",
        [&view] { view.showPanel("Symbols"); }, "chip");
    const auto switchForm = [&canvas] {
        canvas.document().changePerspective(
            [&](Perspective& next) { next.showsFormulas = !canvas.scene()->showsFormulas; });
    };
    QPushButton* formulas =
        makeButton("Formulas on wires", "Write sizes as formulas, or as numbers (Shift+T)", switchForm, "chip");
    formulas->setText("a×b");
    formulas->setCheckable(true);
    QWidget* chips = widgetWith(rowLayout({sizes, formulas}, {.margins = kNoMargins, .spacing = 6}));
    chips->setParent(&canvas);
    chips->hide();
    const auto follow = [=, &canvas] {
        const Scene* scene = canvas.scene();
        std::vector<std::string> values;
        for (const auto& [name, value] : scene ? scene->report->sizes.values : Bindings())
            values.push_back(text("{} {}", name, withSeparators(value)));
        chips->setVisible(!values.empty() && canvas.width() >= kNarrowestCanvas);
        if (chips->isHidden())
            return;
        QString words = qs(joined(values, "  ·  "));
        if (sizes->fontMetrics().horizontalAdvance(words) > canvas.width() * 3 / 5)
            words = qs(counted(std::ssize(values), "symbol"));
        sizes->setText(withoutMnemonics(words));
        formulas->setChecked(scene->showsFormulas);
        chips->adjustSize();
        chips->move(canvas.width() - chips->width() - 12, 9);
    };
    QObject::connect(&canvas, &Canvas::sceneAdopted, chips, follow);
    onEvent(&canvas, QEvent::Resize, follow);
}

} // namespace tensorloom::ui
