// A network in a model's file, in a prototype, and as nnet-info prints it.
#pragma once

#include <string>
#include <string_view>

#include "nnet/model/network.h"

namespace doppio {

/// From `<Nnet>` to `</Nnet>`. A chain has Kaldi's bytes. Errors name the component.
Network ReadNetwork(ModelReader& reader);
void WriteNetwork(ObjectWriter& writer, const Network& network);

/// The same for the plain chain that a component or a record holds.
Components ReadComponents(ModelReader& reader);
void WriteComponents(ObjectWriter& writer, ComponentList components);

/// From the text of a prototype. Errors name the line.
Network InitializeNetwork(std::string_view prototype, InitialValues& values);

std::string DescribeNetwork(const Network& network);
std::string DescribeComponents(ComponentList components);

}  // namespace doppio
