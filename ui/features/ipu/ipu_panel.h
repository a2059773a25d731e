#pragma once

#include "ui/features/ipu/estimator.h"

#include <QWidget>

class QComboBox;
class QLabel;
class QPushButton;
class QStackedWidget;
class QTabBar;

namespace tensorloom::ui {

class DocumentView;
class Form;
struct IpuSetting;

// Whether the model fits on IPUs, where it does not, and what to change. It compiles only while it is on show.
class IpuPanel : public QWidget {
    Q_OBJECT
public:
    enum Page { Tiles, Memory, Trace, Pipeline, Layers, Remedies, Fit, Outputs, Warnings };

    explicit IpuPanel(DocumentView& view);

    Estimator& estimator() { return m_estimator; }
    void showPage(Page page);

protected:
    void showEvent(QShowEvent* event) override;
    void hideEvent(QHideEvent* event) override;

private:
    QLayout* makeHeader();
    QLayout* makePageBar();
    void addPages();
    void refresh();
    void refreshSettings();
    void refreshOverlay();

    DocumentView& m_view;
    Document& m_document;
    Estimator m_estimator;
    std::vector<std::pair<const IpuSetting*, QComboBox*>> m_questions;
    QPushButton* m_verdict = nullptr;
    QLabel* m_detail = nullptr;
    QLabel* m_speed = nullptr;
    QPushButton* m_showsColours = nullptr;
    QPushButton* m_showsSettings = nullptr;
    Form* m_settings;
    QTabBar* m_tabs;
    QStackedWidget* m_pages;
    QLabel* m_noReport;
};

} // namespace tensorloom::ui
