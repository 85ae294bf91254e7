//! A tea shop whose orders live in memory, with a fresh id for each.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use rmcp::handler::server::wrapper::{Json, Parameters};
use rmcp::model::{ContentBlock, Implementation, IntoContents, ServerCapabilities, ServerConfig};
use rmcp::schemars::{self, JsonSchema};
use rmcp::{ServerHandler, tool, tool_handler, tool_router};
use serde::{Deserialize, Serialize};

/// Each item with its price in cents.
const MENU: [(&str, u32); 3] = [("tea", 300), ("coffee", 350), ("scone", 275)];
const MAX_QUANTITY: u32 = 20;

#[derive(Clone, Default)]
pub struct Shop {
    orders: Arc<Mutex<Vec<Order>>>,
}

#[derive(Clone, Serialize, JsonSchema)]
struct Order {
    id: String,
    item: String,
    quantity: u32,
    total_cents: u32,
    /// `open` or `cancelled`.
    status: String,
}

#[derive(Serialize, JsonSchema)]
struct Orders {
    orders: Vec<Order>,
}

#[derive(Deserialize, JsonSchema)]
struct NewOrder {
    /// tea, coffee or scone
    item: String,
    /// From 1 to 20
    #[serde(default = "one")]
    quantity: u32,
}

fn one() -> u32 {
    1
}

#[derive(Deserialize, JsonSchema)]
struct OrderId {
    /// The order id that the customer gave
    id: String,
}

/// The client gets it as the text of an error result.
#[derive(Debug, thiserror::Error)]
enum ShopError {
    #[error("We do not sell {0}. We have tea, coffee and scone.")]
    UnknownItem(String),
    #[error("The quantity must be from 1 to {MAX_QUANTITY}.")]
    InvalidQuantity,
    #[error("There is no order {0}. Ask the customer for their order id.")]
    UnknownOrder(String),
    #[error("Order {0} is already cancelled.")]
    AlreadyCancelled(String),
}

impl IntoContents for ShopError {
    fn into_contents(self) -> Vec<ContentBlock> {
        self.to_string().into_contents()
    }
}

fn find_order<'a>(orders: &'a mut [Order], id: &str) -> Result<&'a mut Order, ShopError> {
    let order = orders.iter_mut().find(|order| order.id.eq_ignore_ascii_case(id.trim()));
    order.ok_or_else(|| ShopError::UnknownOrder(id.to_owned()))
}

impl Shop {
    fn orders(&self) -> MutexGuard<'_, Vec<Order>> {
        self.orders.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[tool_router]
impl Shop {
    #[tool(description = "Places an order.", annotations(destructive_hint = false))]
    fn create_order(
        &self,
        Parameters(NewOrder { item, quantity }): Parameters<NewOrder>,
    ) -> Result<Json<Order>, ShopError> {
        let singular = item.trim().trim_end_matches('s');
        let Some(&(name, price)) = MENU.iter().find(|(name, _)| name.eq_ignore_ascii_case(singular)) else {
            return Err(ShopError::UnknownItem(item));
        };
        if !(1..=MAX_QUANTITY).contains(&quantity) {
            return Err(ShopError::InvalidQuantity);
        }
        let order = Order {
            id: format!("T-{}", 100_000 + uuid::Uuid::new_v4().as_u128() % 900_000),
            item: name.to_owned(),
            quantity,
            total_cents: price * quantity,
            status: "open".to_owned(),
        };
        self.orders().push(order.clone());
        Ok(Json(order))
    }

    #[tool(description = "Looks up one order.", annotations(read_only_hint = true))]
    fn get_order(&self, Parameters(OrderId { id }): Parameters<OrderId>) -> Result<Json<Order>, ShopError> {
        Ok(Json(find_order(&mut self.orders(), &id)?.clone()))
    }

    #[tool(description = "Lists all orders.", annotations(read_only_hint = true))]
    fn list_orders(&self) -> Json<Orders> {
        Json(Orders {
            orders: self.orders().clone(),
        })
    }

    #[tool(description = "Cancels an open order.", annotations(destructive_hint = true))]
    fn cancel_order(&self, Parameters(OrderId { id }): Parameters<OrderId>) -> Result<Json<Order>, ShopError> {
        let mut orders = self.orders();
        let order = find_order(&mut orders, &id)?;
        if order.status != "open" {
            return Err(ShopError::AlreadyCancelled(id));
        }
        order.status = "cancelled".to_owned();
        Ok(Json(order.clone()))
    }
}

#[tool_handler]
impl ServerHandler for Shop {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("tea-shop", env!("CARGO_PKG_VERSION")))
            .with_instructions("You take orders for a tea shop. Never guess an order id: ask the customer for it.")
    }
}
