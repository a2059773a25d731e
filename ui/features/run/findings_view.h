#pragma once

#include "engine/debug/findings.h"

#include <QImage>
#include <QWidget>

namespace tensorloom::ui {

// The picture that a model saw, under the boxes or the mask that it gave.
class FindingsView : public QWidget {
public:
    FindingsView();

    void showFindings(QImage picture, debug::Findings findings, std::vector<std::string> labels);

protected:
    void paintEvent(QPaintEvent* event) override;

private:
    QString nameOf(int64_t kind) const;

    QImage m_picture;
    QImage m_mask;
    std::vector<int64_t> m_kindsInMask; // the commonest first
    std::vector<debug::FoundBox> m_boxes;
    std::vector<std::string> m_labels;
};

} // namespace tensorloom::ui
