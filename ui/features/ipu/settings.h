#pragma once

// The IPU settings in words, for the controls that change them and for the exported report.

#include "engine/commands/edit.h"

#include <QStringList>

#include <functional>
#include <span>

namespace tensorloom::ui {

class Sheet;

struct IpuSetting {
    QString label;
    QString tip;
    QString section;     // empty for those that say what is asked: the chip, the IPUs and the mode
    QStringList choices; // empty for a number
    std::function<QString(const IpuSettings&)> get;
    std::function<Edit(const std::string& typed)> editFor;
};

std::span<const IpuSetting> allIpuSettings();
// The fields of those that have a section.
void describeIpuSettings(Sheet& sheet);

} // namespace tensorloom::ui
