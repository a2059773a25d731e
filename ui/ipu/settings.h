#pragma once

// The IPU settings in words, for the controls that change them and for the exported report.

#include "engine/graph/ipu_settings.h"

#include <QStringList>

#include <functional>
#include <span>

namespace tensorloom::ui {

class Document;
class Sheet;

struct IpuSetting {
    QString label;
    QString tip;
    QString section;     // empty for those that say what is asked: the chip, the IPUs and the mode
    QStringList choices; // empty for a number
    std::function<QString(const IpuSettings&)> get;
    std::function<void(IpuSettings&, const QString&)> set; // throws Error
};

std::span<const IpuSetting> allIpuSettings();
void changeIpuSetting(Document& document, const IpuSetting& setting, const QString& value);
// The fields of those that have a section.
void describeIpuSettings(Sheet& sheet);

} // namespace tensorloom::ui
