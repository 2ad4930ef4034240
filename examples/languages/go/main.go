// Prints the total of each OrderPlaced v2 on standard input.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
)

func main() {
	for payloads := json.NewDecoder(os.Stdin); payloads.More(); {
		var order OrderPlacedV2
		if err := payloads.Decode(&order); err != nil {
			log.Fatal(err)
		}
		fmt.Println(order.OrderId, order.Total.Cents)
	}
}
