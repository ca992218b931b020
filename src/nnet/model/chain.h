// A chain of components, as a model holds it and as a container holds each of its nested ones.
#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "nnet/component.h"

namespace doppio {

using Components = std::vector<std::unique_ptr<Component>>;

/// Throws unless the component takes what the last one gives.
void AppendComponent(Components& components, std::unique_ptr<Component> component);

/// From `<Nnet>` to `</Nnet>`. Errors name the component.
Components ReadComponents(ModelReader& reader);
void WriteComponents(ObjectWriter& writer, ComponentList components);

/// From the text of a prototype. Errors name the line.
Components InitializeComponents(std::string_view prototype, InitialValues& values);

/// What nnet-info prints.
std::string DescribeComponents(ComponentList components);

std::vector<Parameter*> ParametersOf(ComponentList components);

}  // namespace doppio
