#pragma once

#include "engine/targets/ipu/report.h"

namespace tensorloom::ipu {

// A change of the settings that may make room. setIpuSettings() applies it.
struct Remedy {
    std::string title; // "Outline repeated ops"; also names the undo step
    std::string price; // one sentence on what it does, and what it costs
    IpuSettings settings;
};

// Those that could change this report. It compiles nothing.
std::vector<Remedy> remediesFor(const Report& report);

// The report with the remedy applied, at the same sizes. It takes as long as makeReport().
Result<Report> tryRemedy(const Report& report, const Remedy& remedy, const std::stop_token& stop = {});

// "fullest tile −41.2 KiB, cycles +3.1%, fits". Cycles are compared for one example.
std::string describeEffect(const Verdict& before, const Verdict& after);

} // namespace tensorloom::ipu
