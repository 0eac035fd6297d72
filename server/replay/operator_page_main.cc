#include <iostream>

#include "server/replay/operator_page.h"

int main() { std::cout << opjudge::OperatorPage(); }
